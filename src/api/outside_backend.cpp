#include "api/outside_backend.h"

#include <dlfcn.h>

#include <cmath>

#include "api/node_view.h"
#include "core/float_mode.h"
#include "core/text.h"

namespace proa {
namespace {

constexpr std::array<std::string_view, 8> kShownOperators = {"Map",  "MatMul",  "Conv", "ConvTranspose",
                                                             "Pool", "Softmax", "Norm", "Gather"};

// With `sizes` it has those and no data; without, it is as the model loads.
class NodeView {
 public:
  NodeView(const Node& node, const BoundSizes* sizes)
      : op_(node.op.name()),
        attributes_(attributes_of(node.op)),
        views_(view_attributes(attributes_)),
        input_count_(node.inputs.size()) {
    for (const Values* values : {&node.inputs, &node.outputs}) {
      for (const Value* value : *values) {
        if (value == nullptr || sizes == nullptr) {
          tensors.push_back(view_operand(describe_operand(value, constants_.emplace_back())));
          continue;
        }
        Shape shape;
        for (const Dim dim : value->shape()) shape.push_back(sizes->is_defined(dim) ? (*sizes)(dim) : 0);
        tensors.push_back(view_operand({value->dtype(), shape}));
      }
    }
  }
  NodeView(const NodeView&) = delete;

  // `copy` is as `tensors`.
  proa_node over(proa_tensor* copy) const {
    return {op_.c_str(),
            views_.data(),
            views_.size(),
            copy,
            input_count_,
            copy + input_count_,
            tensors.size() - input_count_};
  }
  const proa_node* get() { return &(node_ = over(tensors.data())); }

  std::vector<proa_tensor> tensors;  // the inputs, and then the outputs

 private:
  std::string op_;
  NamedAttributes attributes_;
  std::vector<proa_attribute> views_;
  size_t input_count_;
  std::vector<Tensor> constants_;
  proa_node node_ = {};
};

class OutsideKernel final : public Kernel {
 public:
  OutsideKernel(const proa_backend& calls, const Node& node, std::vector<size_t> read_inputs)
      : calls_(calls), node_(node), read_inputs_(std::move(read_inputs)), compiled_(nullptr, calls.release) {
    void* compiled = nullptr;
    check_callback(calls.compile(NodeView(node, nullptr).get(), &compiled));
    compiled_.reset(compiled);
  }

  std::unique_ptr<Call> bind(const BoundSizes& sizes, int) const override {
    return std::make_unique<OutsideCall>(*this, sizes);
  }

 private:
  class OutsideCall final : public Call {
   public:
    OutsideCall(const OutsideKernel& kernel, const BoundSizes& sizes) : kernel_(kernel), view_(kernel.node_, &sizes) {
      scratch_bytes = view_.tensors.size() * sizeof(proa_tensor);
      for (proa_tensor& tensor : view_.tensors) {
        if (tensor.dtype == PROA_NONE) continue;
        tensor.bytes = byte_size(static_cast<DType>(tensor.dtype), Shape(std::span(tensor.shape, tensor.rank)).count());
      }
    }

    void run(const Buffers& buffers) const override {
      auto* tensors = reinterpret_cast<proa_tensor*>(buffers.scratch);
      std::ranges::copy(view_.tensors, tensors);
      const proa_node node = view_.over(tensors);
      for (size_t index = 0; index < kernel_.read_inputs_.size(); ++index) {
        tensors[kernel_.read_inputs_[index]].data = buffers.inputs[index];
      }
      for (size_t index = 0; index < node.output_count; ++index) node.outputs[index].data = buffers.outputs[index];
      const FloatMode exact(FloatMode::kExact);
      check_callback(kernel_.calls_.run(kernel_.compiled_.get(), &node));
    }

   private:
    const OutsideKernel& kernel_;
    NodeView view_;
  };

  const proa_backend& calls_;
  const Node& node_;
  std::vector<size_t> read_inputs_;
  std::unique_ptr<void, void (*)(void*)> compiled_;
};

class OutsideBackend final : public Backend {
 public:
  explicit OutsideBackend(const proa_backend& calls) : calls_(calls) {}

  std::string_view name() const override { return calls_.name; }
  std::string_view identity() const override { return calls_.identity; }

  std::optional<Offer> offer(const Node& node, Available, int) const override {
    proa_terms terms = {};
    if (std::ranges::count(kShownOperators, node.op.name()) > 0) calls_.offer(NodeView(node, nullptr).get(), &terms);
    if (terms.kernel == nullptr) return std::nullopt;
    Offer offer = {.kernel = terms.kernel, .nodes = {&node}, .inputs = {}, .compile = {}};
    std::vector<size_t> read_inputs;
    for (size_t index = 0; index < node.inputs.size(); ++index) {
      const Value* input = node.inputs[index];
      if (input == nullptr || (input->is_constant() && (terms.packed_inputs >> index & 1U) != 0)) continue;
      read_inputs.push_back(index);
      offer.inputs.push_back(input);
    }
    offer.compile = [this, &node, read_inputs](WeightStore&) {
      return std::make_unique<OutsideKernel>(calls_, node, read_inputs);
    };
    return offer;
  }

  double estimate(std::span<const Node* const> nodes, const BoundSizes& sizes, int) const override {
    constexpr double kLongest = 1e15;
    return std::fmin(std::abs(calls_.estimate(NodeView(*nodes[0], &sizes).get())), kLongest);
  }

 private:
  const proa_backend& calls_;
};

}  // namespace

std::unique_ptr<Backend> make_outside_backend(const std::string& path) {
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  const auto* calls =
      library != nullptr ? static_cast<const proa_backend*>(dlsym(library, "proa_backend_entry")) : nullptr;
  const auto refuse = [&](std::string_view why) {
    fail(Status::unsupported, "back end {} cannot start: {}", quote(path), why);
  };
  if (calls == nullptr) refuse(dlerror());
  if (calls->version != PROA_BACKEND_VERSION) {
    refuse(fmt::format("it was built for version {} of the interface, and this is {}", calls->version,
                       PROA_BACKEND_VERSION));
  }
  if (!calls->name || !calls->identity || !calls->offer || !calls->estimate || !calls->compile || !calls->run ||
      !calls->release) {
    refuse("a member of its proa_backend is NULL");
  }
  return std::make_unique<OutsideBackend>(*calls);
}

}  // namespace proa
