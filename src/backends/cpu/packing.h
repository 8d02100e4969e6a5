#pragma once

#include "backend/expression.h"
#include "backends/cpu/folding.h"

namespace proa::cpu {

// Weights as [outputs][taps][inputs], however they lie in memory. Strides count elements.
struct Filter {
  Tensor tensor;
  int64_t outputs;
  int64_t taps;
  int64_t inputs;
  int64_t output_stride;
  int64_t tap_stride;
  int64_t input_stride;

  // Of a Conv, a ConvTranspose, or a MatMul with a matrix, whose weights are constant.
  static Filter of(const Node& node) { return of(node, node.inputs[1]->constant); }
  static Filter of(const Node& node, const Tensor& tensor);
  static Filter of_matrix(const Tensor& matrix, bool outputs_first);

  int64_t index(int64_t output, int64_t tap, int64_t input) const {
    return output * output_stride + tap * tap_stride + input * input_stride;
  }
  // For WeightStore::packed.
  std::string form(std::string_view packing) const;
};

inline Team packing_team(const WeightStore& store, size_t bytes) {
  constexpr size_t kWorthSharing = size_t{256} << 10U;
  return bytes >= kWorthSharing ? store.team() : Team();
}

// Packs one panel of a [depth, columns] matrix with these strides, padding it with zeros to `width` columns.
void pack_panel(const FloatKernels& kernels, const void* source, int64_t depth, int64_t columns, int64_t depth_stride,
                int64_t column_stride, int64_t width, float* panel);
// The same for all panels.
void pack_matrix(const FloatKernels& kernels, const float* source, int64_t depth, int64_t columns, int64_t depth_stride,
                 int64_t column_stride, float* packed);

// For gemm, one group after the other, with the depth running over taps and then inputs.
const float* pack_filter(const FloatKernels& kernels, const Filter& filter, int64_t groups, WeightStore& store);

const float* pack_folded(const FloatKernels& kernels, const Filter& filter, int64_t groups, const Folding& folding,
                         WeightStore& store);

// One value for each channel, from a constant with one element or one for each, or zeros for a null one. It may be read
// in whole vectors from any channel on.
float* pack_channels(const Value* vector, int64_t channels, WeightStore& store);

// Without the residual, which is only known when it runs.
Finish make_finish(const Epilogue& epilogue, const Value* bias, int64_t channels, WeightStore& store);

}  // namespace proa::cpu
