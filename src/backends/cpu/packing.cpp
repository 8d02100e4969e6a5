#include "backends/cpu/packing.h"

#include "ir/ops/matmul.h"
#include "ir/ops/movement.h"

namespace proa::cpu {
namespace {

// Channels-first filters have their taps innermost: those are transposed, and their rows then dealt out by tap.
void pack_taps_last(const FloatKernels& kernels, const Filter& filter, const std::byte* source, int64_t columns,
                    int64_t width, float* panel) {
  const int64_t taps = filter.taps;
  const int64_t at_once = std::max<int64_t>(256 / taps / kernels.lanes, 1) * kernels.lanes;
  std::vector<float> rows(std::min(at_once, filter.inputs) * taps * width);
  for (int64_t first = 0; first < filter.inputs; first += at_once) {
    const int64_t inputs = std::min(at_once, filter.inputs - first);
    pack_panel(kernels, source + first * taps * 4, inputs * taps, columns, 1, filter.output_stride, width, rows.data());
    for (int64_t tap = 0; tap < taps; ++tap) {
      kernels.copy({inputs, width, taps * width, 1, width, 1}, rows.data() + tap * width,
                   panel + (tap * filter.inputs + first) * width, sizeof(float));
    }
  }
}

void pack_filter_panel(const FloatKernels& kernels, const Filter& filter, int64_t first, int64_t columns, int64_t width,
                       float* panel) {
  const std::byte* source = filter.tensor.bytes() + first * filter.output_stride * 4;
  if (filter.inputs == 1 || filter.taps == 1 || filter.tap_stride == filter.inputs * filter.input_stride) {
    const int64_t depth_stride = filter.inputs == 1 ? filter.tap_stride : filter.input_stride;
    pack_panel(kernels, source, filter.taps * filter.inputs, columns, depth_stride, filter.output_stride, width, panel);
  } else if (filter.tap_stride == 1 && filter.input_stride == filter.taps) {
    pack_taps_last(kernels, filter, source, columns, width, panel);
  } else {
    for (int64_t tap = 0; tap < filter.taps; ++tap) {
      pack_panel(kernels, source + tap * filter.tap_stride * 4, filter.inputs, columns, filter.input_stride,
                 filter.output_stride, width, panel + tap * filter.inputs * width);
    }
  }
}

}  // namespace

Filter Filter::of_matrix(const Tensor& matrix, bool outputs_first) {
  const int64_t rows = matrix.shape()[matrix.rank() - 2];
  const int64_t columns = matrix.shape().back();
  return outputs_first ? Filter{matrix, rows, 1, columns, columns, 0, 1}
                       : Filter{matrix, columns, 1, rows, 1, 0, columns};
}

Filter Filter::of(const Node& node, const Tensor& tensor) {
  if (const auto* product = node.op.as<MatMul>()) return of_matrix(tensor, product->transpose_b);
  const auto* conv = node.op.as<Conv>();
  const std::vector<int> axes =
      (conv != nullptr ? conv->filter : node.op.as<ConvTranspose>()->filter).axes(tensor.rank());
  const Shape strides = dense_strides(tensor.shape());
  const int64_t outputs = tensor.shape()[axes.front()];
  const int64_t inputs = tensor.shape()[axes.back()];
  const int64_t taps = tensor.count() / (outputs * inputs);
  const int last_spatial = axes[axes.size() - 2];
  if (last_spatial - axes[1] == tensor.rank() - 3) {
    return {tensor, outputs, taps, inputs, strides[axes.front()], strides[last_spatial], strides[axes.back()]};
  }
  return {transposed(tensor.aligned(), axes), outputs, taps, inputs, taps * inputs, inputs, 1};
}

std::string Filter::form(std::string_view packing) const {
  return fmt::format("{} {} {} {} {}", packing, outputs, output_stride, tap_stride, input_stride);
}

void pack_panel(const FloatKernels& kernels, const void* source, int64_t depth, int64_t columns, int64_t depth_stride,
                int64_t column_stride, int64_t width, float* panel) {
  constexpr float kZero = 0;
  if (columns < width) kernels.copy({depth, width - columns, 0, 0, width, 1}, &kZero, panel + columns, sizeof(float));
  kernels.copy({depth, columns, depth_stride, column_stride, width, 1}, source, panel, sizeof(float));
}

void pack_matrix(const FloatKernels& kernels, const float* source, int64_t depth, int64_t columns, int64_t depth_stride,
                 int64_t column_stride, float* packed) {
  const Panels panels = kernels.panels(columns);
  for (int64_t panel = 0; panel < panels.count; ++panel) {
    const int64_t begin = panels.begin(panel);
    const int64_t width = panels.width(panel);
    pack_panel(kernels, source + begin * column_stride, depth, std::min(width, columns - begin), depth_stride,
               column_stride, width, packed + begin * depth);
  }
}

const float* pack_filter(const FloatKernels& kernels, const Filter& filter, int64_t groups, WeightStore& store) {
  const int64_t columns = filter.outputs / groups;
  const int64_t depth = filter.taps * filter.inputs;
  const Panels panels = kernels.panels(columns);
  const size_t bytes = byte_size(DType::f32, groups * panels.padded_columns() * depth);
  const auto fill = [&](std::byte* packed) {
    packing_team(store, bytes).run(groups * panels.count, [&](int64_t task, int) {
      const int64_t group = task / panels.count;
      const int64_t begin = panels.begin(task % panels.count);
      const int64_t width = panels.width(task % panels.count);
      pack_filter_panel(kernels, filter, group * columns + begin, std::min(width, columns - begin), width,
                        reinterpret_cast<float*>(packed) + (group * panels.padded_columns() + begin) * depth);
    });
  };
  return reinterpret_cast<const float*>(
      store.packed(filter.tensor, filter.form(fmt::format("gemm {}", groups)), bytes, fill));
}

const float* pack_folded(const FloatKernels& kernels, const Filter& filter, int64_t groups, const Folding& folding,
                         WeightStore& store) {
  const int64_t columns = filter.outputs / groups;
  const int64_t group_bytes = folding.steps() * folding.width() * 4;
  const auto fill = [&](std::byte* packed) {
    std::vector<float> plain(filter.taps * filter.inputs * columns);
    for (int64_t group = 0; group < groups; ++group) {
      pack_filter_panel(kernels, filter, group * columns, columns, columns, plain.data());
      folding.pack(plain.data(), columns, packed + group * group_bytes);
    }
  };
  return reinterpret_cast<const float*>(store.packed(
      filter.tensor, filter.form(fmt::format("{} {}", folding.form(), groups)), groups * group_bytes, fill));
}

float* pack_channels(const Value* vector, int64_t channels, WeightStore& store) {
  const size_t room = channels + kAlignment / sizeof(float);
  auto* packed = store.allocate<float>(room);
  std::fill_n(packed, room, 0.0F);
  if (vector == nullptr) return packed;
  std::memcpy(packed, vector->constant.bytes(), vector->constant.byte_size());
  if (vector->constant.count() == 1) std::fill_n(packed + 1, channels - 1, packed[0]);
  return packed;
}

Finish make_finish(const Epilogue& epilogue, const Value* bias, int64_t channels, WeightStore& store) {
  return {.bias = pack_channels(bias, channels, store),
          .residual_last = epilogue.residual_after_activation,
          .activation = epilogue.activation.value_or(Map{MapOp::cast}),
          .slopes = epilogue.slope != nullptr ? pack_channels(epilogue.slope, channels, store) : nullptr};
}

}  // namespace proa::cpu
