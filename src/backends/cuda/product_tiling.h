#pragma once

#include <cstdint>
#include <vector>

namespace proa::gpu {

inline constexpr int64_t kGroupColumns = 64;
inline constexpr int64_t kStepBytes = 128;
inline constexpr int64_t kMostSplits = 8;

// A product as the kernels see it.
struct TiledProduct {
  int64_t rows;
  int64_t columns;
  int64_t steps;
  bool has_free_rows;  // so that it may run with fewer splits than its tiling has
  bool halves;
  bool is_mapped;  // its input can come through a tensor map
};

struct Tiling {
  int64_t groups;  // of 128 threads and kGroupColumns
  int64_t rows;
  int64_t splits;
  bool is_streaming = false;  // which kernel it is for
  int64_t stages = 0;
  int64_t barriers = 0;  // their offset in shared memory
  int64_t shared_bytes = 0;
  int64_t resident = 0;  // blocks that fit one multiprocessor
  double time = 0;

  // Warpgroups that only finish tiles. A second one would leave large tiles too few registers.
  int64_t finishers() const { return groups == 2 && rows > 128 ? 1 : 2; }
  int64_t threads() const { return 128 * (is_streaming ? 1 + groups + finishers() : groups); }
};

// The likeliest first.
std::vector<Tiling> rank_tilings(const TiledProduct& product, int multiprocessors);

}  // namespace proa::gpu
