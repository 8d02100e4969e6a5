#include "backends/reference/reference_backend.h"

#include "backend/rates.h"
#include "core/float_mode.h"

namespace proa {
namespace {

class ReferenceCall final : public Call {
 public:
  ReferenceCall(const Node& node, const BoundSizes& sizes) : node_(node), sizes_(sizes) {}

  void run(const Buffers& buffers) const override {
    const FloatMode exact(FloatMode::kExact);
    node_.op.reference({tensors(node_.inputs, buffers.inputs), tensors(node_.outputs, buffers.outputs), sizes_});
  }

 private:
  std::vector<Tensor> tensors(const Values& values, void* const* data) const {
    std::vector<Tensor> result;
    result.reserve(values.size());
    for (const Value* value : values) {
      result.push_back(value != nullptr ? Tensor::borrow(value->dtype(), sizes_(value->shape()), *data++) : Tensor());
    }
    return result;
  }

  const Node& node_;
  const BoundSizes& sizes_;
};

class ReferenceKernel final : public Kernel {
 public:
  explicit ReferenceKernel(const Node& node) : node_(node) {}

  std::unique_ptr<Call> bind(const BoundSizes& sizes, int) const override {
    return std::make_unique<ReferenceCall>(node_, sizes);
  }

 private:
  const Node& node_;
};

class ReferenceBackend final : public Backend {
 public:
  std::string_view name() const override { return "reference"; }

  std::optional<Offer> offer(const Node& node, Available, int) const override {
    Offer offer = {.kernel = std::string(node.op.name()),
                   .nodes = {&node},
                   .inputs = {node.inputs.begin(), node.inputs.end()},
                   .compile = [&node](WeightStore&) { return std::make_unique<ReferenceKernel>(node); }};
    std::erase(offer.inputs, nullptr);
    return offer;
  }

  double estimate(std::span<const Node* const> nodes, const BoundSizes& sizes, int) const override {
    constexpr Rates kRates = {.per_step = 300, .per_mac = 1, .per_integer_mac = 1, .per_byte = 1};
    return kRates.per_step + kRates.time_of(effort_of(nodes, sizes));
  }
};

}  // namespace

std::unique_ptr<Backend> make_reference_backend() { return std::make_unique<ReferenceBackend>(); }

}  // namespace proa
