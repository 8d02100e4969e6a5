// An integer 3x3 convolution by Winograd's method: a quarter of the multiplications, but of 16 bits.

#include <fmt/ranges.h>

#include "backends/cpu/integer_layers.h"
#include "backends/cpu/rescaling.h"
#include "backends/cpu/winograd_tiles.h"

namespace proa::cpu {
namespace {

constexpr int64_t kMostTiles = 56;

double winograd_cost(const Geometry& g, int64_t lanes) {
  return winograd_operations(g, g.channels / 2, lanes, {400, 140, kMostTiles});
}

class IntegerWinogradLayer final : public Layer {
 public:
  IntegerWinogradLayer(const Isa& isa, IntegerProduct product, WeightStore& store)
      : kernels_(*isa.integers),
        product_(std::move(product)),
        rescaling_(make_row_rescaling(product_.requantize, product_.filter.outputs, kernels_.lanes, store)) {
    const Filter& filter = product_.filter;
    const Panels panels = kernels_.panels(filter.outputs);
    const int64_t depth = filter.taps * filter.inputs / 2;
    const std::string form = filter.form(fmt::format("integer winograd {}", fmt::join(product_.weight_zeros, ",")));
    weights_ = store.packed(
        filter.tensor, form, byte_size(DType::i32, panels.padded_columns() * depth), [&](std::byte* packed) {
          std::vector<int16_t> columns(kernels_.widest_panel * kernels_.lanes * 2 * depth);
          for (int64_t panel = 0; panel < panels.count; ++panel) {
            const int64_t begin = panels.begin(panel);
            const int64_t count = std::min(panels.width(panel), filter.outputs - begin);
            for (int64_t column = 0; column < count; ++column)
              product_.centered_weights(begin + column, std::span(columns).subspan(column * 2 * depth, 2 * depth));
            pack_panel(*isa.floats, columns.data(), depth, count, 1, depth, panels.width(panel),
                       reinterpret_cast<float*>(packed) + begin * depth);
          }
        });
    auto* bias = store.allocate<int32_t>(panels.padded_columns());
    std::fill(std::ranges::copy(product_.bias, bias).out, bias + panels.padded_columns(), 0);
    bias_ = bias;
    product_.release();
  }

  Grain grain(const Geometry& g) const override {
    const int64_t rows = rows_of_tiles(g, kMostTiles);
    return {winograd_cost(g, kernels_.lanes) * kNanosecondsPerVectorOperation, rows, kWinogradTile,
            kernels_.panels(g.out_channels).count, rows >= g.y.output};
  }

  size_t scratch_bytes(const Geometry& g, int64_t rows) const override {
    return winograd_staging(g, rows, 1, 2).bytes() +
           kernels_.winograd_scratch(std::min(kMostTiles, count_tiles(g, rows)), g.channels / 2);
  }

  void compute(const Geometry& g, const Band& band) const override {
    const Staging staging = winograd_staging(g, band.last - band.first, 1, 2);
    product_.stage(kernels_, Packing::pairs, staging, g, band, band.scratch);
    kernels_.winograd(winograd_band(g, band, staging, weights_, nullptr, kMostTiles), {bias_, nullptr, &rescaling_, 0});
  }

 private:
  const IntegerKernels& kernels_;
  IntegerProduct product_;
  Rescaling rescaling_;
  const std::byte* weights_;
  const int32_t* bias_;
};

// Whatever the data, given its zero point.
bool has_exact_sums(const IntegerProduct& product) {
  const int64_t below = product.data_zero ? *product.data_zero + (product.data == DType::i8 ? 128 : 0) : 255;
  const int64_t above = product.data_zero ? 255 - below : 255;
  std::vector<int16_t> weights(product.filter.taps * product.filter.inputs);
  for (int64_t channel = 0; channel < product.filter.outputs; ++channel) {
    product.centered_weights(channel, weights);
    int64_t positive = 0;
    int64_t negative = 0;
    for (const int16_t weight : weights) {
      positive += std::max<int16_t>(weight, 0);
      negative -= std::min<int16_t>(weight, 0);
    }
    if (std::max(above * positive + below * negative, below * positive + above * negative) > kLargestWinogradSum)
      return false;
  }
  return true;
}

}  // namespace

bool prefers_integer_winograd(const Site& site, const IntegerProduct& product, const ProductShape& shape) {
  const Geometry g = shape.shape.typical();
  if (!suits_winograd(g) || shape.groups != 1 || g.channels % 2 != 0 || shape.shape.input_bytes != 1 ||
      shape.shape.output_bytes != 1)
    return false;
  const IntegerKernels& kernels = *site.isa.integers;
  const int64_t direct = (9 * g.channels / (kernels.has_quads ? 4 : 2) + 10) * divide_up(g.out_channels, kernels.lanes);
  const bool is_faster = winograd_cost(g, kernels.lanes) <
                         0.9 * static_cast<double>(direct) * static_cast<double>(g.y.output * g.x.output);
  return site.winograd.value_or(is_faster) && has_exact_sums(product);
}

std::unique_ptr<Layer> make_integer_winograd(const Isa& isa, IntegerProduct product, WeightStore& store) {
  return std::make_unique<IntegerWinogradLayer>(isa, std::move(product), store);
}

}  // namespace proa::cpu
