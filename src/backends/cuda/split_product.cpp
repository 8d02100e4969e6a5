#include <cmath>

#include "backends/cuda/tensor_core_kernels.h"
#include "ir/ops/conv.h"
#include "ir/ops/movement.h"

// The product is computed transposed. Weights are wgmma's left operand, which may lie in registers, so they are packed
// to go there straight from memory; a warpgroup takes 64 columns. The input's rows are the right operand, in shared
// memory, where any multiple of 8 of them makes a tile. The blocks of a cluster share the depth, in steps of 32 words.
// With HALVES a word holds two float16 values, and otherwise one float.
namespace proa::gpu {
namespace {

constexpr int64_t kGroupColumns = 64;
constexpr int64_t kStep = 32;
constexpr int64_t kMostSplits = 8;

constexpr std::string_view kHelpers = R"(
#define TILE_COLUMNS (THREADS / 2)
#define PER_WORD (HALVES + 1)
#define STEPS ((DEPTH + 32 * PER_WORD - 1) / (32 * PER_WORD))
#define PART_BYTES (TILE_ROWS * 128)
#define LOADS ((TILE_ROWS * 8 + THREADS - 1) / THREADS)
#define SUMS (TILE_ROWS / 2)
#define PITCH (TILE_COLUMNS + 4)

// Rows of 128 bytes, swizzled, in groups of eight that lie 1024 bytes apart.
FUNCTION u64 describe(unsigned address) { return (address & 0x3ffff) >> 4 | 1ull << 16 | 64ull << 32 | 1ull << 62; }

FUNCTION float4 read_from_block(unsigned address, int block) {
  float4 v;
  asm volatile("{ .reg .b32 there; mapa.shared::cluster.u32 there, %4, %5; ld.shared::cluster.v4.f32 {%0, %1, %2, %3}, [there]; }"
               : "=f"(v.x), "=f"(v.y), "=f"(v.z), "=f"(v.w) : "r"(address), "r"(block) : "memory");
  return v;
}

FUNCTION unsigned to_halves(float first, float second) {
  unsigned word;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(second), "f"(first));
  return word;
}

FUNCTION float packed_weight(const float* w, int column, int k) {
  const int word = k / PER_WORD, thread = column % 64 / 16 * 32 + column % 8 * 4 + word % 4;
  float v = w[((column / 64 * STEPS * 4 + word / 8) * 128 + thread) * 4 + word % 8 / 4 * 2 + column % 16 / 8];
  if (HALVES) asm("cvt.f32.f16 %0, %1;" : "=f"(v) : "h"((unsigned short)(__float_as_uint(v) >> k % 2 * 16)));
  return v;
}
)";

constexpr std::string_view kBody = R"(
  __shared__ __align__(1024) char memory[4 * PART_BYTES > TILE_ROWS * PITCH * 4 ? 4 * PART_BYTES : TILE_ROWS * PITCH * 4];
  const unsigned memory_address = __cvta_generic_to_shared(memory);
  const int top = blockIdx.x * TILE_ROWS, side = blockIdx.y * TILE_COLUMNS, split = SPLITS > 1 ? blockIdx.z : 0;
  const int first = STEPS * split / SPLITS, end = STEPS * (split + 1) / SPLITS;
  const float4* const fragments = (const float4*)w + (side / 64 + THREAD / 128) * STEPS * 512 + THREAD % 128;

  float4 weights[4], inputs[LOADS * PER_WORD];
  auto load_weights = [&](int step) { UNROLLED for (int i = 0; i < 4; ++i) weights[i] = __ldg(fragments + step * 512 + i * 128); };
  auto load_inputs = [&](int step) {
    UNROLLED for (int i = 0; i < LOADS * PER_WORD; ++i) {
      const int line = (THREAD + i / PER_WORD * THREADS) / 8, row = top + line;
      const int k = (step * 32 + THREAD % 8 * 4) * PER_WORD + i % PER_WORD * 4;
      auto place = [&](int k) { return line < TILE_ROWS && row < ROWS && k < DEPTH ? X_INDEX(0, row, k) : -1; };
      auto single = [&](int k) { return place(k) >= 0 ? x[place(k)] : 0.0f; };
      inputs[i] = make_float4(0.0f, 0.0f, 0.0f, 0.0f);
      if (!IN_FOURS) inputs[i] = make_float4(single(k), single(k + 1), single(k + 2), single(k + 3));
      else if (place(k) >= 0) inputs[i] = *(const float4*)(x + place(k));
    }
  };
  auto share_inputs = [&](int step) {
    UNROLLED for (int i = 0; i < LOADS; ++i) {
      const int line = (THREAD + i * THREADS) / 8;
      char* const at = memory + step % 2 * 2 * PART_BYTES + line * 128 + (THREAD % 8 ^ line % 8) * 16;
      if (line >= TILE_ROWS) continue;
      const float4 a = inputs[i * PER_WORD], b = inputs[i * PER_WORD + HALVES];
      if (HALVES) *(uint4*)at = make_uint4(to_halves(a.x, a.y), to_halves(a.z, a.w), to_halves(b.x, b.y), to_halves(b.z, b.w));
      else *(uint4*)at = high_parts(a), *(uint4*)(at + PART_BYTES) = low_parts(a);
    }
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  };

  // The weights travel while the kernel before this one still runs.
  load_weights(first);
  for (int step = first + 1 + THREAD % 128; step < end && blockIdx.x == 0; step += 128) {
    asm volatile("cp.async.bulk.prefetch.L2.global [%0], 8192;" :: "l"(fragments - THREAD % 128 + step * 512));
  }
  AWAIT_INPUTS();
  load_inputs(first);
  share_inputs(first);
  if (first + 1 < end) load_inputs(first + 1);

  float sums[SUMS] = {}, d[SUMS];
  _Pragma("unroll 1") for (int step = first; step < end; ++step) {
    uint4 high[4], low[4];
    UNROLLED for (int i = 0; i < 4; ++i) high[i] = HALVES ? *(uint4*)&weights[i] : high_parts(weights[i]), low[i] = low_parts(weights[i]);
    if (step + 1 < end) load_weights(step + 1);
    SYNC();
    const u64 high_inputs = describe(memory_address + step % 2 * 2 * PART_BYTES), low_inputs = high_inputs + PART_BYTES / 16;
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
    UNROLLED for (int i = 0; i < 4 && !HALVES; ++i) MULTIPLY(d, low[i], high_inputs + 2 * i, i > 0);
    UNROLLED for (int i = 0; i < 4 && !HALVES; ++i) MULTIPLY(d, high[i], low_inputs + 2 * i, 1);
    UNROLLED for (int i = 0; i < 4; ++i) MULTIPLY(d, high[i], high_inputs + 2 * i, !HALVES || i > 0 || step > first);
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
    if (step + 1 < end) share_inputs(step + 1);
    if (step + 2 < end) load_inputs(step + 2);
    asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
    UNROLLED for (int i = 0; i < SUMS; ++i) {
      asm volatile("" : "+f"(d[i]) :: "memory");
      sums[i] = HALVES ? d[i] : sums[i] + d[i];
    }
  }

  // Through shared memory the tile turns back, and the cluster adds up its parts in a fixed order.
  float* const tile = (float*)memory;
  SYNC();
  UNROLLED for (int i = 0; i < SUMS; ++i) {
    tile[(i / 4 * 8 + THREAD % 4 * 2 + i % 2) * PITCH + THREAD / 32 * 16 + THREAD % 32 / 4 + i / 2 % 2 * 8] = sums[i];
  }
  if (SPLITS > 1) asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
  else SYNC();

  const int fours = TILE_ROWS * TILE_COLUMNS / 4, rounds = (fours + LEAST_SPLITS * THREADS - 1) / (LEAST_SPLITS * THREADS);
  auto for_each_four = [&](auto visit) {
    UNROLLED for (int round = 0; round < rounds; ++round) {
      const int four = (round * SPLITS + split) * THREADS + THREAD, line = four / (TILE_COLUMNS / 4), across = four % (TILE_COLUMNS / 4) * 4;
      if (four < fours && top + line < ROWS && side + across < COLUMNS) visit(round, line * PITCH + across, top + line, side + across);
    }
  };
  float results[rounds][4];
  float all = 0.0f;
  for_each_four([&](int round, int in_tile, int row, int column) {
    float4 v = SPLITS > 1 ? read_from_block(memory_address + in_tile * 4, 0) : *(float4*)(tile + in_tile);
    UNROLLED for (int block = 1; block < MOST_SPLITS; ++block) {
      if (block >= SPLITS) break;
      const float4 more = read_from_block(memory_address + in_tile * 4, block);
      v.x += more.x, v.y += more.y, v.z += more.z, v.w += more.w;
    }
    results[round][0] = v.x, results[round][1] = v.y, results[round][2] = v.z, results[round][3] = v.w;
    all += v.x + v.y + v.z + v.w;
  });
  if (SPLITS > 1) asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory");

  if (is_finite(all)) {
    for_each_four([&](int round, int, int row, int column) {
      UNROLLED for (int i = 0; i < 4; ++i) {
        if (COLUMNS % 4 == 0 || column + i < COLUMNS) FINISH(row * COLUMNS + column + i, results[round][i]);
      }
    });
    for_each_four([&](int round, int, int row, int column) {
      const float* const v = results[round];
      if (COLUMNS % 4 == 0) *(float4*)(y + row * COLUMNS + column) = make_float4(v[0], v[1], v[2], v[3]);
      else UNROLLED for (int i = 0; i < 4; ++i) if (column + i < COLUMNS) y[row * COLUMNS + column + i] = v[i];
    });
  } else {
    _Pragma("unroll 1") for (int item = 0; item < rounds * 4; ++item) {
      const int at = ((item / 4 * SPLITS + split) * THREADS + THREAD) * 4 + item % 4;
      const int row = top + at / TILE_COLUMNS, column = side + at % TILE_COLUMNS;
      if (at >= fours * 4 || row >= ROWS || column >= COLUMNS) continue;
      float sum = 0.0f;
      _Pragma("unroll 1") for (int k = 0; k < DEPTH; ++k) {
        if (X_INDEX(0, row, k) >= 0) sum = fma(x[X_INDEX(0, row, k)], packed_weight(w, column, k), sum);
      }
      FINISH(row * COLUMNS + column, sum);
      y[row * COLUMNS + column] = sum;
    }
  }
  // A block's shared memory has to outlast the others' reading.
  if (SPLITS > 1) asm volatile("barrier.cluster.wait;" ::: "memory");
)";

// MULTIPLY(d, a, b, keep) is d = a * b + (keep ? d : 0).
std::string multiply_code(int64_t tile_rows, bool halves) {
  const int64_t count = tile_rows / 2;
  std::string registers;
  std::string operands;
  for (int64_t i = 0; i < count; ++i) {
    registers += fmt::format("{}%{}", i > 0 ? ", " : "", i);
    operands += fmt::format("{}\"+f\"(d[{}])", i > 0 ? ", " : "", i);
  }
  return fmt::format(R"(asm volatile("{{ .reg .pred p; setp.ne.b32 p, %{}, 0; )"
                     R"(wgmma.mma_async.sync.aligned.m64n{}{} {{{}}}, {{%{}, %{}, %{}, %{}}}, %{}, p, 1, 1{}; }}" )"
                     R"(: {} : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "l"(b), "r"((int)(keep))))",
                     count + 5, tile_rows, halves ? "k16.f32.f16.f16" : "k8.f32.tf32.tf32", registers, count, count + 1,
                     count + 2, count + 3, count + 4, halves ? ", 0" : "", operands);
}

// From [columns, depth] or its transpose to the order of packed_weight, padded with zeros to whole tiles.
template <class Element>
Tensor pack(const Tensor& weights, const Permutation& axes) {
  const bool columns_last = axes == Permutation{1, 0};
  const Tensor matrix = (columns_last ? weights : transposed(weights, axes)).aligned();
  const int64_t columns = matrix.shape()[columns_last ? 1 : 0];
  const int64_t depth = matrix.count() / columns;
  constexpr int64_t kPerWord = std::is_same_v<Element, float> ? 1 : 2;
  const Tensor packed(DType::f32,
                      {divide_up(columns, 2 * kGroupColumns) * 2, divide_up(depth, kStep * kPerWord) * 4, 512});
  const float* source = matrix.elements<float>().data();
  auto* target = reinterpret_cast<Element*>(packed.elements<float>().data());
  for (int64_t group = 0; group < packed.shape()[0]; ++group) {
    for (int64_t eighth = 0; eighth < packed.shape()[1]; ++eighth) {
      for (uint32_t i = 0; i < 512; ++i) {
        const int64_t column = group * kGroupColumns + i / 128 * 16 + i % 2 * 8 + i / 16 % 8;
        const int64_t word = eighth * 8 + i / 2 % 2 * 4 + i / 4 % 4;
        for (int64_t k = word * kPerWord; k < (word + 1) * kPerWord; ++k) {
          const bool inside = column < columns && k < depth;
          *target++ = Element(inside ? source[columns_last ? k * columns + column : column * depth + k] : 0);
        }
      }
    }
  }
  return packed;
}

bool fits_halves(const Tensor& weights) {
  constexpr float kLargestHalf = 65504;
  const Tensor aligned = weights.aligned();
  return std::ranges::all_of(aligned.elements<float>(), [](float x) { return std::abs(x) <= kLargestHalf; });
}

struct Tiling {
  int64_t groups;
  int64_t rows;
  int64_t splits;
  double time = 0;
};

// In microseconds, fitted to 1,300 timings on an H100.
double estimate(const Tiling& tiling, int64_t rows, int64_t columns, int64_t steps, int multiprocessors) {
  const int64_t blocks =
      divide_up(rows, tiling.rows) * divide_up(columns, tiling.groups * kGroupColumns) * tiling.splits;
  // A cluster lies within one group of about 16 multiprocessors, so larger ones leave some unused.
  const int64_t clusters = multiprocessors * 10 / 11 * (16 / tiling.splits) / 16;
  const int64_t seats = tiling.splits > 2 ? std::max<int64_t>(clusters, 1) * tiling.splits : multiprocessors;
  const auto load = static_cast<double>(divide_up(blocks, seats));
  const auto groups = static_cast<double>(tiling.groups);
  const auto tile_rows = static_cast<double>(tiling.rows);
  const double waiting = 0.53 + 0.003 * tile_rows;
  const double working = load * groups * (0.108 + 0.0008 * tile_rows);
  const double step = std::cbrt(std::pow(waiting, 3) + std::pow(working, 3));
  return static_cast<double>(divide_up(steps, tiling.splits)) * step + load * (0.17 + 0.0165 * tile_rows * groups) +
         (tiling.splits > 1 ? 0.56 + 0.175 * static_cast<double>(tiling.splits) : 0);
}

// The likeliest first.
std::vector<Tiling> rank_tilings(int64_t rows, int64_t columns, int64_t steps, int multiprocessors) {
  std::vector<Tiling> tilings;
  for (const int64_t groups : {1, 2}) {
    for (int64_t tile_rows = 8; tile_rows <= 64; tile_rows += 8) {
      for (int64_t splits = 1; splits <= std::min(steps, kMostSplits); ++splits)
        tilings.push_back({groups, tile_rows, splits});
    }
  }
  for (Tiling& tiling : tilings) tiling.time = estimate(tiling, rows, columns, steps, multiprocessors);
  std::ranges::stable_sort(tilings, {}, &Tiling::time);
  return tilings;
}

}  // namespace

bool generate_split_product(Draft& draft, int multiprocessors, bool allows_fp16) {
  const std::optional<Product> shape = define_product(draft);
  if (!shape || shape->weight_axes.empty() || shape->rows == 0) return false;
  const int64_t columns = shape->columns.value();
  const Value* weights = draft.node().inputs[kWeights];
  const bool halves = allows_fp16 && fits_halves(weights->constant);
  const int64_t steps = divide_up(shape->depth.value(), halves ? 2 * kStep : kStep);
  // The grid's second axis is short, and the packed weights are indexed with 32 bits.
  if (columns == 0 || steps == 0 || columns > (1 << 21) || round_up(columns, 128) * steps > (1 << 25)) return false;

  constexpr int64_t kTypicalRows = 256;
  constexpr int kTilingsWorthTiming = 16;
  const Tiling tiling =
      rank_tilings(shape->rows.is_known() ? shape->rows.value() : kTypicalRows, columns, steps, multiprocessors)
          .at(draft.variant);
  draft.variant_count = kTilingsWorthTiming;
  if (draft.variant > 0)
    draft.remark = fmt::format("/{}x{}x{}", tiling.rows, tiling.groups * kGroupColumns, tiling.splits);
  const Dim row_tiles = ceil_div(shape->rows, tiling.rows);
  const int64_t column_tiles = divide_up(columns, tiling.groups * kGroupColumns);
  const Dim splits = shape->rows.is_known() ? tiling.splits
                                            : min(max(floor_div(multiprocessors, max(row_tiles * column_tiles, 1)), 1),
                                                  std::min(divide_up(steps, 2), kMostSplits));
  draft.define_weights("w", weights, halves ? "wgmma fp16" : "wgmma", shape->weight_axes,
                       halves ? pack<Float16> : pack<float>);
  draft.define("HALVES", halves ? "1" : "0");
  draft.define_size("TILE_ROWS", tiling.rows);
  draft.define_size("SPLITS", splits);
  draft.define_size("LEAST_SPLITS", splits.bounds().low);
  draft.define_size("MOST_SPLITS", splits.bounds().high);
  draft.define("IN_FOURS", floor_mod(shape->run, 4) == 0 ? "1" : "0");
  draft.define("MULTIPLY(d, a, b, keep)", multiply_code(tiling.rows, halves));
  draft.launch(halves ? "half_product" : "split_product", static_cast<int>(128 * tiling.groups),
               {row_tiles, column_tiles, splits}, kBody, fmt::format("{}{}", kSplitSource, kHelpers));
  return true;
}

}  // namespace proa::gpu
