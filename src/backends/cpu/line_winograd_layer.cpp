// Winograd's method along one axis, for filters of four taps or more. A long filter is cut into pieces as long as a
// tile, so that the next piece meets the next tile: at each point that leaves a convolution over the tiles.

#include "backends/cpu/float_layers.h"

namespace proa::cpu {
namespace {

constexpr int64_t kPoints = LineTiles::kPoints;
constexpr int64_t kTile = LineTiles::kOutputs;

// The last piece may have five taps.
int64_t count_pieces(const Axis& axis) { return divide_up(axis.size - 1, kTile); }

// The convolution at one point, for some rows. A window that only runs down the rows makes them one line.
Geometry over_tiles(const Geometry& g, int64_t rows, bool runs_down) {
  const Axis& along = runs_down ? g.y : g.x;
  const int64_t tiles = divide_up(runs_down ? rows : g.x.output, kTile);
  const Axis lines = runs_down ? Axis() : Axis{g.y.reach(rows), rows, g.y.size, g.y.stride, g.y.dilation};
  return {lines, {tiles + count_pieces(along) - 1, tiles, count_pieces(along)}, g.channels, g.out_channels};
}

Folding fold_tiles(const FloatKernels& kernels, const Geometry& t) {
  const int64_t run = t.x.size * t.channels;
  return {{t.y.output * t.x.output, t.out_channels, t.y.size * run, run}, kernels.lanes, kernels.widest_panel};
}

// In vector operations.
double tile_cost(const FloatKernels& kernels, const Geometry& t, const Folding& folding) {
  constexpr int64_t kTransform = 50;
  constexpr double kSetup = 3000;
  const int64_t transforms = t.y.input * t.x.input * divide_up(t.channels, kernels.lanes) +
                             t.y.output * t.x.output * divide_up(t.out_channels, kernels.lanes);
  return static_cast<double>(kPoints * t.y.output * t.x.output) * folding.cost() +
         static_cast<double>(kTransform * transforms) + kSetup;
}

class LineWinogradLayer final : public Layer {
 public:
  LineWinogradLayer(const FloatKernels& kernels, GemmLayer direct, const Geometry& g, bool runs_down,
                    WeightStore& store)
      : kernels_(kernels),
        direct_(std::move(direct)),
        runs_down_(runs_down),
        folding_(fold_tiles(kernels, over_tiles(g, g.y.output, runs_down))) {
    const Geometry t = over_tiles(g, 1, runs_down);
    const Panels panels = kernels.panels(g.out_channels);
    const int64_t plain_floats = t.y.size * t.x.size * g.channels * panels.padded_columns();
    point_floats_ = folding_.is_folded() ? folding_.steps() * folding_.width() : plain_floats;
    auto* weights = store.allocate<float>(kPoints * point_floats_);
    weights_ = weights;
    if (!folding_.is_folded()) {
      transform_filter(t, (runs_down ? g.y : g.x).size, weights, plain_floats);
      return;
    }
    std::vector<float> plain(kPoints * plain_floats);
    transform_filter(t, (runs_down ? g.y : g.x).size, plain.data(), plain_floats);
    for (int64_t point = 0; point < kPoints; ++point) {
      folding_.pack(plain.data() + point * plain_floats, panels.padded_columns(), weights + point * point_floats_);
    }
  }

  Grain grain(const Geometry& g) const override {
    // Large weights are fetched again for each band, which takes enough tiles to pay for that.
    constexpr int64_t kBandFloats = int64_t{48} << 10U;
    const int64_t least_tiles = kPoints * point_floats_ > kBandFloats ? 64 : 24;
    const int64_t tiles = std::max(kBandFloats / (kPoints * (g.channels + g.out_channels)), least_tiles);
    const int64_t rows = runs_down_ ? tiles * kTile : std::max(divide_up(tiles * kTile, g.x.output), 2 * g.y.span());
    return {tile_cost(kernels_, over_tiles(g, g.y.output, runs_down_), folding_) * kNanosecondsPerVectorOperation, rows,
            runs_down_ ? kTile : 1};
  }

  size_t scratch_bytes(const Geometry& g, int64_t rows) const override {
    const Geometry t = over_tiles(g, rows, runs_down_);
    return staging_for(t).bytes() + kPoints * (input_stride(t) + output_stride(t)) * sizeof(float);
  }

  void compute(const Geometry& g, const Band& band) const override {
    if (!try_compute(g, band)) direct_.compute(g, band);
  }

 private:
  // Odd numbers of cache lines, so that the points do not fall into the same cache sets.
  static int64_t input_stride(const Geometry& t) {
    return (divide_up(t.y.input * t.x.input * t.channels, 16) | 1) * 16;
  }
  static int64_t output_stride(const Geometry& t) {
    return (divide_up(t.y.output * t.x.output * t.out_channels, 16) | 1) * 16;
  }
  static int64_t padded_width(const Geometry& t) { return (t.x.input - 1) * kTile + kPoints; }

  Staging staging_for(const Geometry& t) const {
    return {runs_down_ ? padded_width(t) : t.y.input, runs_down_ ? 1 : padded_width(t), t.channels * 4, t.channels * 4};
  }

  void transform_filter(const Geometry& t, int64_t taps, float* target, int64_t point_stride) const {
    const Panels panels = kernels_.panels(t.out_channels);
    const float* source = direct_.weights();
    for (int64_t panel = 0; panel < panels.count; ++panel) {
      const int64_t count = t.channels * panels.width(panel);
      for (int64_t line = 0; line < t.y.size; ++line, source += taps * count) {
        for (int64_t piece = 0; piece < t.x.size; ++piece, target += count) {
          kernels_.taps_to_tile(source + piece * kTile * count, piece + 1 < t.x.size ? kTile : taps - piece * kTile,
                                count, target, point_stride);
        }
      }
    }
  }

  bool try_compute(const Geometry& g, const Band& band) const {
    const int64_t rows = band.last - band.first;
    const Geometry t = over_tiles(g, rows, runs_down_);
    const Staging staging = staging_for(t);
    stage_floats(staging, g, band, band.scratch);
    auto* inputs = reinterpret_cast<float*>(band.scratch + staging.bytes());
    float* sums = inputs + kPoints * input_stride(t);
    kernels_.pixels_to_tiles({reinterpret_cast<float*>(band.scratch), inputs, t.y.input, padded_width(t), t.x.input,
                              t.channels, input_stride(t)});
    Product product = window_product(t, t.y.output, t.x.input * t.channels * 4, t.channels * 4, t.channels * 4);
    folding_.apply(product);
    product.columns = t.out_channels;
    product.prefetches = true;
    for (int64_t point = 0; point < kPoints; ++point) {
      product.a = inputs + point * input_stride(t);
      product.b = weights_ + point * point_floats_;
      product.c = sums + point * output_stride(t);
      kernels_.gemm(product, {});
    }
    return kernels_.tiles_to_pixels({reinterpret_cast<float*>(band.output), sums, t.y.output,
                                     runs_down_ ? rows : g.x.output, t.x.output, t.out_channels, output_stride(t)},
                                    with_residual(direct_.finish(), band));
  }

  const FloatKernels& kernels_;
  GemmLayer direct_;
  bool runs_down_;
  Folding folding_;
  int64_t point_floats_;
  const float* weights_;
};

}  // namespace

FastConvolution match_line_winograd(const FloatKernels& kernels, const LayerShape& shape,
                                    std::optional<double> direct_cost) {
  const Geometry g = shape.typical();
  const bool runs_down = shape.x.is_single();
  const Axis& along = runs_down ? g.y : g.x;
  if (along.size < kTile || along.stride != 1 || along.dilation != 1) return nullptr;
  const Geometry t = over_tiles(g, g.y.output, runs_down);
  // With few tiles, fetching the larger weights costs more than is saved.
  constexpr int64_t kLeastTiles = 12;
  if (t.y.output * t.x.output < (direct_cost ? kLeastTiles : 1)) return nullptr;
  const auto pixels = static_cast<double>(g.y.output * g.x.output);
  if (direct_cost && tile_cost(kernels, t, fold_tiles(kernels, t)) > 0.8 * *direct_cost * pixels) return nullptr;
  return [&kernels, g, runs_down](GemmLayer layer, WeightStore& store) {
    return std::make_unique<LineWinogradLayer>(kernels, std::move(layer), g, runs_down, store);
  };
}

}  // namespace proa::cpu
