#pragma once

// How the layers that use F(4x4, 3x3) cut up their work.

#include "backends/cpu/layer.h"

namespace proa::cpu {

inline constexpr int64_t kWinogradTile = 4;

inline bool suits_winograd(const Geometry& g) {
  const auto suits = [](const Axis& axis) { return axis.size == 3 && axis.stride == 1 && axis.dilation == 1; };
  return suits(g.y) && suits(g.x);
}

inline int64_t count_tiles(const Geometry& g, int64_t rows) {
  return divide_up(rows, kWinogradTile) * divide_up(g.x.output, kWinogradTile);
}

// The rows of a band with about this many tiles.
inline int64_t rows_of_tiles(const Geometry& g, int64_t tiles) {
  return std::max<int64_t>(tiles / count_tiles(g, 1), 1) * kWinogradTile;
}

// The vector operations that depend on the arithmetic, and on whether transformed weights are stored.
struct WinogradCosts {
  int64_t per_output_vector;  // of a tile
  int64_t per_weight_vector;  // for a group of tiles
  int64_t most_tiles;         // in a group
};

// In vector operations, for pixels of `depth` words.
inline double winograd_operations(const Geometry& g, int64_t depth, int64_t lanes, const WinogradCosts& costs) {
  const int64_t tiles = count_tiles(g, g.y.output);
  const int64_t outputs = divide_up(g.out_channels, lanes);
  const int64_t per_tile = 42 * depth * outputs + 320 * divide_up(depth, lanes) + costs.per_output_vector * outputs;
  const int64_t per_group = costs.per_weight_vector * depth * outputs + 4000 * divide_up(outputs, 4);
  return static_cast<double>(tiles) * static_cast<double>(per_tile) +
         static_cast<double>(divide_up(tiles, costs.most_tiles) * per_group);
}

inline Staging winograd_staging(const Geometry& g, int64_t rows, int64_t source_bytes, int64_t staged_bytes) {
  return {round_up(rows, kWinogradTile) + 2, round_up(g.x.output, kWinogradTile) + 2, g.channels * source_bytes,
          g.channels * staged_bytes};
}

// For input that is staged at the start of the band's scratch.
inline WinogradBand winograd_band(const Geometry& g, const Band& band, const Staging& staging, const void* weights,
                                  const void* transformed, int64_t most_tiles) {
  return {.input = band.scratch,
          .depth = staging.pixel_bytes / 4,
          .weights = weights,
          .transformed = transformed,
          .output = band.output,
          .height = band.last - band.first,
          .width = g.x.output,
          .out_channels = g.out_channels,
          .part = band.part,
          .parts = band.parts,
          .most_tiles = most_tiles,
          .scratch = band.scratch + staging.bytes()};
}

}  // namespace proa::cpu
