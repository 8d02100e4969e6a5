// A float convolution whose filter or bias is only known when it runs, and is packed then.

#include "backends/cpu/float_layers.h"
#include "ir/ops/conv.h"

namespace proa::cpu {
namespace {

struct VariableSetup {
  const Node* node;
  const FloatKernels* kernels;
  ProductShape shape;
};

class VariableCall final : public Call {
 public:
  VariableCall(const VariableSetup& setup, const BoundSizes& sizes, int threads)
      : setup_(setup), sizes_(sizes), threads_(threads), filter_shape_(sizes(setup.node->inputs[kWeights]->shape())) {
    WeightStore store;
    scratch_bytes = make(Tensor::zeros(DType::f32, filter_shape_), nullptr, store)->bind(sizes, threads)->scratch_bytes;
  }

  void run(const Buffers& buffers) const override {
    const Node& node = *setup_.node;
    WeightStore store;
    float* bias = pack_channels(nullptr, setup_.shape.shape.out_channels, store);
    if (node.input(kBias) != nullptr)
      std::copy_n(buffers.input<float>(kBias), sizes_(node.inputs[kBias]->count()), bias);
    const auto kernel = make(Tensor::borrow(DType::f32, filter_shape_, buffers.inputs[kWeights]), bias, store);
    kernel->bind(sizes_, threads_)->run(buffers);
  }

 private:
  std::unique_ptr<Kernel> make(const Tensor& weights, const float* bias, WeightStore& store) const {
    if (bias == nullptr) bias = pack_channels(nullptr, setup_.shape.shape.out_channels, store);
    return make_single_kernel(
        {make_direct_layer(*setup_.kernels, setup_.shape, Filter::of(*setup_.node, weights), {.bias = bias}, store),
         setup_.shape.shape, -1, -1});
  }
  const VariableSetup& setup_;
  const BoundSizes& sizes_;
  int threads_;
  Shape filter_shape_;
};

}  // namespace

std::optional<Offer> offer_variable_conv(const Site& site) {
  const Node& node = site.node;
  if (node.op.as<Conv>() == nullptr || node.output()->dtype() != DType::f32) return std::nullopt;
  const auto shape = to_known(node.inputs[kWeights]->shape()) && node.inputs[kWeights]->count() != 0
                         ? match_product_shape(node)
                         : std::nullopt;
  if (!shape) return std::nullopt;
  return plain_offer<VariableCall>("variable_conv", node, VariableSetup{&node, site.isa.floats, *shape});
}

}  // namespace proa::cpu
