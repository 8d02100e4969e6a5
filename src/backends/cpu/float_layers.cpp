#include "backends/cpu/float_layers.h"

#include <cmath>

#include "ir/ops/conv.h"
#include "ir/ops/movement.h"
#include "ir/ops/pool.h"

namespace proa::cpu {
namespace {

Staging staging_for(const Geometry& g, int64_t rows) {
  return {g.y.reach(rows), g.x.reach(g.x.output), g.channels * 4, g.channels * 4};
}

bool reads_padding(const Axis& axis, int64_t first, int64_t last) {
  const int64_t start = first * axis.stride - axis.before;
  return start < 0 || start + axis.reach(last - first) > axis.input;
}

bool follows_relu(const Value* value) {
  while (value->made_by<Pool>() != nullptr || value->made_by<Copy>() != nullptr ||
         value->made_by<Reshape>() != nullptr) {
    if (value->producer->inputs.empty()) return false;
    value = value->producer->inputs[0];
  }
  const Map* map = value->made_by<Map>();
  return map != nullptr && map->op == MapOp::clamp && map->alpha == 0;
}

// With several outputs for each channel, it first repeats the channels.
class DepthwiseLayer final : public Layer {
 public:
  DepthwiseLayer(const FloatKernels& kernels, const Filter& filter, const Finish& finish, WeightStore& store)
      : kernels_(kernels), finish_(finish) {
    const int64_t padded = round_up(filter.outputs, kernels.lanes);
    weights_ = reinterpret_cast<const float*>(store.packed(
        filter.tensor, filter.form("depthwise"), byte_size(DType::f32, filter.taps * padded), [&](std::byte* to) {
          pack_panel(kernels, filter.tensor.bytes(), filter.taps, filter.outputs, filter.tap_stride,
                     filter.output_stride, padded, reinterpret_cast<float*>(to));
        }));
  }

  Grain grain(const Geometry& g) const override {
    Grain grain = channelwise_grain({g.y, g.x, g.out_channels, g.out_channels}, kernels_.lanes, 1.2);
    if (g.channels == g.out_channels) return grain;
    return {grain.nanoseconds, 4 * g.y.span()};
  }

  size_t scratch_bytes(const Geometry& g, int64_t rows) const override {
    return g.channels == g.out_channels ? 0 : g.y.reach(rows) * g.x.input * g.out_channels * sizeof(float);
  }

  void compute(const Geometry& g, const Band& band) const override {
    if (g.channels == g.out_channels) return kernels_.depthwise(g, band, weights_, with_residual(finish_, band));
    const Rows rows = rows_under(g.y, {band.first, band.last});
    const int64_t line = g.x.input * g.channels;
    kernels_.repeat(reinterpret_cast<const float*>(band.input) + (rows.first - band.input_row) * line,
                    (rows.last - rows.first) * line, g.out_channels / g.channels,
                    reinterpret_cast<float*>(band.scratch));
    Band repeated = band;
    repeated.input = band.scratch;
    repeated.input_row = rows.first;
    kernels_.depthwise({g.y, g.x, g.out_channels, g.out_channels}, repeated, weights_, with_residual(finish_, band));
  }

 private:
  const FloatKernels& kernels_;
  const float* weights_;
  Finish finish_;
};

}  // namespace

Epilogue match_float_epilogue(const Node& product, Available available) {
  return match_epilogue(product, available, [](MapOp op) {
    constexpr std::array kActivations = {MapOp::clamp,        MapOp::prelu, MapOp::silu,      MapOp::sigmoid,
                                         MapOp::tanh,         MapOp::gelu,  MapOp::gelu_tanh, MapOp::hard_swish,
                                         MapOp::hard_sigmoid, MapOp::elu};
    return std::ranges::count(kActivations, op) > 0;
  });
}

void stage_floats(const Staging& staging, const Geometry& geometry, const Band& band, std::byte* target) {
  staging.stage(geometry, band, target, [&](const std::byte* from, std::byte* to, int64_t pixels) {
    std::copy_n(from, pixels * staging.pixel_bytes, to);
  });
}

GemmLayer::GemmLayer(const FloatKernels& kernels, const Filter& filter, int64_t groups, const Finish& finish,
                     const Folding& folding, WeightStore& store)
    : kernels_(kernels),
      groups_(groups),
      depth_(filter.taps * filter.inputs),
      columns_(filter.outputs / groups),
      panels_(kernels.panels(columns_)),
      folding_(folding),
      weights_(folding.is_folded() ? pack_folded(kernels, filter, groups, folding, store)
                                   : pack_filter(kernels, filter, groups, store)),
      finish_(finish) {
  if (!folding.is_folded()) return;
  auto* bias = store.allocate<float>(groups * folding.width());
  for (int64_t lane = 0; lane < groups * folding.width(); ++lane) {
    const int64_t column = folding.column_of(lane % folding.width());
    bias[lane] = column < 0 ? 0 : finish.bias[lane / folding.width() * columns_ + column];
  }
  finish_.bias = bias;
}

Grain GemmLayer::grain(const Geometry& geometry) const {
  constexpr int64_t kOperationsPerOutput = 4;
  const int64_t vectors = groups_ * panels_.vectors;
  if (folding_.is_folded()) {
    return product_grain(geometry, 4, groups_ * columns_ * depth_ * 4, static_cast<double>(groups_) * folding_.cost(),
                         groups_);
  }
  return product_grain(geometry, 4, vectors * panels_.lanes * depth_ * 4,
                       static_cast<double>(vectors * (depth_ + kOperationsPerOutput)),
                       groups_ > 1 ? groups_ : panels_.count);
}

void GemmLayer::expect_zeros() {
  constexpr int64_t kLeastDepth = 32;
  const bool has_wide_panels = panels_.vectors >= panels_.count * (kernels_.widest_panel - 1);
  if (groups_ > 1 || folding_.is_folded() || !has_wide_panels || depth_ < kLeastDepth) return;
  // Zero times an infinite weight is NaN, and cannot be skipped.
  float sum = 0;
  kernels_.reduce({weights_, &sum, panels_.padded_columns() * depth_, 0, 1}, Reduction::sum);
  skips_zeros_ = std::isfinite(sum);
}

double GemmLayer::sparse_share(const Geometry& g, const Band& band) const {
  if (!skips_zeros_) return 1;
  const auto [first, last] = rows_under(g.y, {band.first, band.last});
  const int64_t line = g.x.input * g.channels;
  const double density = kernels_.sample_density(
      reinterpret_cast<const float*>(band.input) + (first - band.input_row) * line, (last - first) * line);
  // Each multiplication takes a load, and each row some work for each block.
  const double share = panels_.count > 1 ? 0.15 + 1.2 * density : 0.25 + 1.3 * density;

  return std::min(share, 1.0);
}

size_t GemmLayer::scratch_bytes(const Geometry& g, int64_t rows) const {
  return reads_padding(g.y, 0, g.y.output) || reads_padding(g.x, 0, g.x.output) ? staging_for(g, rows).bytes() : 0;
}

void GemmLayer::compute(const Geometry& g, const Band& band) const {
  const int64_t rows = band.last - band.first;
  const int64_t pixel_bytes = g.channels * 4;
  int64_t line_bytes = g.x.input * pixel_bytes;
  const std::byte* image = band.scratch;
  if (reads_padding(g.y, band.first, band.last) || reads_padding(g.x, 0, g.x.output)) {
    const Staging staging = staging_for(g, rows);
    stage_floats(staging, g, band, band.scratch);
    line_bytes = staging.width * pixel_bytes;
  } else {
    image = band.input + (band.first * g.y.stride - g.y.before - band.input_row) * line_bytes;
  }

  const int64_t group_bytes = groups_ == 1 ? pixel_bytes : pixel_bytes / groups_;
  Product product = window_product(g, rows, line_bytes, pixel_bytes, group_bytes);
  folding_.apply(product);
  const int64_t group_lanes = folding_.is_folded() ? folding_.width() : columns_;
  const int64_t group_floats =
      folding_.is_folded() ? folding_.steps() * group_lanes : panels_.padded_columns() * depth_;
  for_each_group(product, band, groups_, columns_, [&](int64_t group) {
    const int64_t column = group * columns_;
    product.a = image + group * group_bytes;
    product.b = weights_ + group * group_floats;
    product.c = reinterpret_cast<float*>(band.output) + column;
    Finish finish = from_column(with_residual(finish_, band), column);
    finish.bias = finish_.bias + group * group_lanes;
    (sparse_share(g, band) < 1 ? kernels_.sparse_gemm : kernels_.gemm)(product, finish);
  });
}

std::unique_ptr<Layer> make_direct_layer(const FloatKernels& kernels, const ProductShape& shape, const Filter& filter,
                                         const Finish& finish, WeightStore& store) {
  if (shape.is_depthwise) return std::make_unique<DepthwiseLayer>(kernels, filter, finish, store);
  const Folding folding(typical_extent(shape, sizeof(float)), kernels.lanes, kernels.widest_panel);
  return std::make_unique<GemmLayer>(kernels, filter, shape.groups, finish, folding, store);
}

std::optional<LayerMatch> match_float_product(const Site& site) {
  const Node& node = site.node;
  const auto product =
      node.outputs.size() == 1 && node.output()->dtype() == DType::f32 ? match_product_shape(node) : std::nullopt;
  if (!product || !has_fixed_weights(node)) return std::nullopt;
  const FloatKernels& kernels = *site.isa.floats;
  const Epilogue epilogue = match_float_epilogue(node, site.available);
  LayerMatch match = {
      product->is_depthwise ? "depthwise" : "gemm", {&node}, product->shape, epilogue.residual, true, {}};
  match.nodes.insert(match.nodes.end(), epilogue.nodes.begin(), epilogue.nodes.end());

  const Folding folding(typical_extent(*product, sizeof(float)), kernels.lanes, kernels.widest_panel);
  FastConvolution winograd;
  if (product->groups == 1 && site.winograd.value_or(true)) {
    const auto direct_cost = site.winograd ? std::nullopt : std::optional(folding.cost());
    winograd = match_winograd(kernels, product->shape.typical(), direct_cost);
    if (!winograd) winograd = match_line_winograd(kernels, product->shape, direct_cost);
    if (winograd && !allows_winograd(node)) winograd = nullptr;
  }
  if (winograd) {
    match.name = "winograd";
    match.works_by_rows = false;
  }
  match.make = [&node, &kernels, epilogue, product = *product, folding,
                winograd](WeightStore& store) -> std::unique_ptr<Layer> {
    const Finish finish = make_finish(epilogue, node.input(kBias), product.shape.out_channels, store);
    if (product.is_depthwise) return make_direct_layer(kernels, product, Filter::of(node), finish, store);
    GemmLayer direct(kernels, Filter::of(node), product.groups, finish, winograd ? Folding() : folding, store);
    if (follows_relu(node.inputs[kData])) direct.expect_zeros();
    return winograd ? winograd(std::move(direct), store) : std::make_unique<GemmLayer>(std::move(direct));
  };
  return match;
}

}  // namespace proa::cpu
