#include "backends/gpu_common/generators.h"

namespace proa::gpu {
namespace {

class GpuBackend final : public Backend {
 public:
  GpuBackend(std::string name, std::unique_ptr<GpuDevice> device, std::vector<Generator> tuned)
      : name_(std::move(name)), device_(std::move(device)), generators_(std::move(tuned)) {
    generators_.insert(generators_.end(), {generate_map, generate_copy, generate_gather, generate_resize,
                                           generate_reduce, generate_softmax, generate_norm, generate_attention,
                                           generate_pool, generate_product, generate_grouped_conv});
  }

  std::string_view name() const override { return name_; }
  Device* device() const override { return device_.get(); }

  std::string_view identity() const override { return identity_; }

  std::optional<Offer> offer(const Node& node, Available available, int) const override {
    std::optional<Draft> draft = make_draft(node, available, 0);
    return draft ? std::optional(std::move(*draft).offer(*device_)) : std::nullopt;
  }

  std::vector<Offer> alternatives(const Node& node, Available available, int) const override {
    const std::optional<Draft> usual = make_draft(node, available, 0);
    std::vector<Offer> offers;
    for (int variant = 1; usual && variant < usual->variant_count; ++variant) {
      if (auto draft = make_draft(node, available, variant)) offers.push_back(std::move(*draft).offer(*device_));
    }
    return offers;
  }

  double estimate(std::span<const Node* const> nodes, const BoundSizes& sizes, int) const override {
    return rates_.per_step + rates_.time_of(effort_of(nodes, sizes));
  }

 private:
  std::optional<Draft> make_draft(const Node& node, Available available, int variant) const {
    for (const Generator& generate : generators_) {
      Draft draft(node, available, variant);
      if (generate(draft)) return draft;
    }
    return std::nullopt;
  }

  std::string name_;
  std::unique_ptr<GpuDevice> device_;
  std::string identity_ = device_->identity();
  Rates rates_ = device_->rates();
  std::vector<Generator> generators_;
};

}  // namespace

std::unique_ptr<Backend> make_gpu_backend(std::string name, std::unique_ptr<GpuDevice> device,
                                          std::vector<Generator> tuned) {
  return std::make_unique<GpuBackend>(std::move(name), std::move(device), std::move(tuned));
}

}  // namespace proa::gpu
