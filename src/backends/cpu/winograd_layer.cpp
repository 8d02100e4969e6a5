// What Winograd's method costs for a 3x3 convolution, and how its work is cut up.

#include "backends/cpu/float_layers.h"
#include "backends/cpu/winograd_tiles.h"

namespace proa::cpu {
namespace {

constexpr int64_t kPositions = 36;

// Transformed weights are kept only where they stay in the second-level cache.
bool stores_weights(const Geometry& g) { return kPositions * g.channels * g.out_channels * 4 <= int64_t{320} << 10U; }

int64_t most_tiles(const Geometry& g) {
  constexpr int64_t kStoredTiles = 24;
  constexpr int64_t kTransformedTiles = 56;
  return stores_weights(g) ? kStoredTiles : kTransformedTiles;
}

double winograd_cost(const Geometry& g, int64_t lanes) {
  return winograd_operations(g, g.channels, lanes, {280, stores_weights(g) ? 20 : 140, most_tiles(g)});
}

bool is_faster(const Geometry& g, int64_t lanes, double direct_share) {
  const auto direct = static_cast<double>(9 * g.channels * divide_up(g.out_channels, lanes));
  return winograd_cost(g, lanes) < 0.9 * direct_share * direct * static_cast<double>(g.y.output * g.x.output);
}

class WinogradLayer final : public Layer {
 public:
  WinogradLayer(const FloatKernels& kernels, GemmLayer direct, const Geometry& g, bool insists, WeightStore& store)
      : kernels_(kernels), direct_(std::move(direct)), insists_(insists) {
    if (!stores_weights(g)) return;
    auto* transformed = store.allocate<float>(kPositions * g.channels * round_up(g.out_channels, kernels.lanes));
    kernels.winograd_weights(direct_.weights(), g.channels, g.out_channels, transformed);
    transformed_ = transformed;
  }

  Grain grain(const Geometry& g) const override {
    Grain grain = direct_.grain(g);
    if (!applies(g)) return grain;
    const int64_t rows = rows_of_tiles(g, most_tiles(g));
    return {winograd_cost(g, kernels_.lanes) * kNanosecondsPerVectorOperation, rows, kWinogradTile, grain.most_parts,
            !stores_weights(g) && rows >= g.y.output};
  }

  size_t scratch_bytes(const Geometry& g, int64_t rows) const override {
    if (!applies(g)) return direct_.scratch_bytes(g, rows);
    const int64_t tiles = std::min(most_tiles(g), count_tiles(g, rows));
    return winograd_staging(g, rows, 4, 4).bytes() + kernels_.winograd_scratch(tiles, g.channels);
  }

  void compute(const Geometry& g, const Band& band) const override {
    if (!applies(g, direct_.sparse_share(g, band)) || !try_compute(g, band)) direct_.compute(g, band);
  }

 private:
  bool applies(const Geometry& g, double direct_share = 1) const {
    return (insists_ && g.y.output * g.x.output > 0) || is_faster(g, kernels_.lanes, direct_share);
  }

  bool try_compute(const Geometry& g, const Band& band) const {
    const Staging staging = winograd_staging(g, band.last - band.first, 4, 4);
    stage_floats(staging, g, band, band.scratch);
    return kernels_.winograd(winograd_band(g, band, staging, direct_.weights(), transformed_, most_tiles(g)),
                             with_residual(direct_.finish(), band));
  }

  const FloatKernels& kernels_;
  GemmLayer direct_;
  bool insists_;
  const float* transformed_ = nullptr;
};

}  // namespace

FastConvolution match_winograd(const FloatKernels& kernels, const Geometry& g, std::optional<double> direct_cost) {
  if (!suits_winograd(g)) return nullptr;
  const auto pixels = static_cast<double>(g.y.output * g.x.output);
  if (direct_cost && (!is_faster(g, kernels.lanes, 1) || winograd_cost(g, kernels.lanes) > 0.9 * *direct_cost * pixels))
    return nullptr;
  return [&kernels, g, insists = !direct_cost](GemmLayer direct, WeightStore& store) {
    return std::make_unique<WinogradLayer>(kernels, std::move(direct), g, insists, store);
  };
}

}  // namespace proa::cpu
