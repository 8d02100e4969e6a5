#include "backends/cuda/product_tiling.h"

#include <algorithm>
#include <cmath>

#include "core/memory.h"
#include "core/shape.h"

namespace proa::gpu {
namespace {

constexpr int64_t kSharedBytes = int64_t{228} << 10U;
constexpr int64_t kReservedBytes = 1024;  // of them, for each block
constexpr int64_t kRegisters = 65536;
constexpr int64_t kMostStages = 8;

// Fills in the rest, for this many blocks on a multiprocessor. False where they do not fit.
bool fit_clustered(Tiling& tiling, const TiledProduct& product, int64_t resident) {
  const int64_t registers = product.halves ? 48 + tiling.rows / 2 : 72 + tiling.rows;
  const int64_t columns = tiling.groups * kGroupColumns;
  // With its barrier, and room to round up each block's share.
  const int64_t inbox_bytes = tiling.splits > 1 ? tiling.rows * columns * 4 + 16 + 32 * kMostSplits : 0;
  const int64_t room = kSharedBytes / resident - kReservedBytes - inbox_bytes;
  const int64_t stage_bytes = (columns + tiling.rows) * kStepBytes;
  const int64_t low_bytes = product.halves ? 0 : 2 * tiling.rows * kStepBytes;
  const int64_t steps = divide_up(product.steps, product.has_free_rows ? 1 : tiling.splits);
  tiling.resident = resident;
  tiling.stages = std::min({steps, (room - low_bytes) / stage_bytes, kMostStages});
  tiling.barriers = std::max(tiling.stages * stage_bytes + low_bytes, tiling.rows * (columns + 4) * 4);
  tiling.shared_bytes = tiling.barriers + inbox_bytes;
  return tiling.stages >= std::min<int64_t>(steps, 3) && tiling.barriers <= room &&
         registers <= std::min<int64_t>(kRegisters / (resident * tiling.groups * 128), 255);
}

Tiling streaming(int64_t groups, int64_t rows) {
  constexpr int64_t kBarrierBytes = 16 * (kMostStages + 1);
  const int64_t stage_bytes = (groups * kGroupColumns + rows) * kStepBytes;
  const int64_t tile_bytes = rows * (groups * kGroupColumns + 8) * 2;
  const int64_t stages =
      std::min((kSharedBytes - kReservedBytes - kBarrierBytes - tile_bytes) / stage_bytes, kMostStages);
  const int64_t barriers = stages * stage_bytes + tile_bytes;
  return {groups, rows, 1, true, stages, barriers, barriers + kBarrierBytes, 1};
}

// The estimates are in microseconds, fitted to timings of an H100. A line is one row of one group's sums.

// What a block waits for when it is alone, and how long it keeps its multiprocessor busy.
struct ClusterCosts {
  double step_wait, step_wait_per_row, wait, wait_per_row, split_wait;
  double step_per_group, step_per_line, step_per_row, per_group, per_line, split_per_line;
  double start;
};
constexpr ClusterCosts kExactCosts = {.step_wait = 0.37,
                                      .step_wait_per_row = 0.0026,
                                      .wait = 0.06,
                                      .wait_per_row = 0.011,
                                      .split_wait = 0.22,
                                      .step_per_group = 0.067,
                                      .step_per_line = 0.0035,
                                      .step_per_row = 0.00062,
                                      .per_group = 0.21,
                                      .per_line = 0.011,
                                      .split_per_line = 0.0037,
                                      .start = 0.96};
constexpr ClusterCosts kHalfCosts = {.step_wait = 0.16,
                                     .step_wait_per_row = 0,
                                     .wait = 0.31,
                                     .wait_per_row = 0.0069,
                                     .split_wait = 0.1,
                                     .step_per_group = 0.075,
                                     .step_per_line = 0.00045,
                                     .step_per_row = 0.0022,
                                     .per_group = 0,
                                     .per_line = 0.0097,
                                     .split_per_line = 0.0072,
                                     .start = 1.2};

double estimate(const Tiling& tiling, const TiledProduct& product, int multiprocessors) {
  const int64_t columns = tiling.groups * kGroupColumns;
  const int64_t blocks = divide_up(product.rows, tiling.rows) * divide_up(product.columns, columns) * tiling.splits;
  // A cluster lies within one group of about 16 multiprocessors, so larger ones leave some unused.
  const int64_t clusters = multiprocessors * 10 / 11 * (16 / tiling.splits) / 16;
  const int64_t seats = tiling.splits > 2 ? std::max<int64_t>(clusters, 1) * tiling.splits : multiprocessors;
  const auto load = static_cast<double>(divide_up(blocks, seats));
  const auto steps = static_cast<double>(divide_up(product.steps, tiling.splits));
  const auto groups = static_cast<double>(tiling.groups);
  const auto rows = static_cast<double>(tiling.rows);
  const double lines = rows * static_cast<double>(std::min(product.columns, columns)) / kGroupColumns;
  if (tiling.is_streaming) {
    const double multiplying =
        0.38 + steps * (product.is_mapped ? std::hypot(0.11, 0.0017 * (rows + 64 * groups)) : 0.21 + 0.0017 * rows);
    const double finishing = 0.69 + lines * (0.0091 + 0.0076 / static_cast<double>(tiling.finishers()));
    return multiplying + finishing + (load - 1) * std::cbrt(std::pow(multiplying, 3) + std::pow(finishing, 3));
  }
  const ClusterCosts& c = product.halves ? kHalfCosts : kExactCosts;
  const double is_split = tiling.splits > 1 ? 1 : 0;
  const double waiting = steps * (c.step_wait + c.step_wait_per_row * rows) + c.wait + c.wait_per_row * lines / groups +
                         is_split * c.split_wait;
  const double working = steps * (groups * (c.step_per_group + c.step_per_line * rows) + c.step_per_row * rows) +
                         c.per_group * groups + lines * (c.per_line + is_split * c.split_per_line);
  // Among equals, room for a second block lets the next kernel start early, and more would only take away stages.
  const double crowding = tiling.resident == 1 ? 0.02 : 0.001 * static_cast<double>(tiling.resident);
  return c.start + crowding +
         std::hypot(std::ceil(load / static_cast<double>(tiling.resident)) * waiting, load * working);
}

}  // namespace

std::vector<Tiling> rank_tilings(const TiledProduct& product, int multiprocessors) {
  std::vector<Tiling> tilings;
  for (const int64_t groups : {1, 2}) {
    for (int64_t rows = 8; rows <= 192; rows += rows < 64 ? 8 : 16) {
      if (product.halves && rows % 16 == 0 && rows >= 32) tilings.push_back(streaming(groups, rows));
      for (int64_t splits = 1; splits <= std::min(product.steps, kMostSplits); ++splits) {
        for (int64_t resident = 1; resident <= 4; ++resident) {
          Tiling tiling = {groups, rows, splits};
          if (fit_clustered(tiling, product, resident)) tilings.push_back(tiling);
        }
      }
    }
  }
  for (Tiling& tiling : tilings) tiling.time = estimate(tiling, product, multiprocessors);
  std::ranges::stable_sort(tilings, {}, &Tiling::time);
  return tilings;
}

}  // namespace proa::gpu
