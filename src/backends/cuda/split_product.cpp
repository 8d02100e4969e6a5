#include <cmath>

#include "backends/cuda/clustered_product_source.h"
#include "backends/cuda/product_source.h"
#include "backends/cuda/product_tiling.h"
#include "backends/cuda/streaming_product_source.h"
#include "backends/cuda/tensor_core_kernels.h"
#include "ir/ops/conv.h"
#include "ir/ops/movement.h"

namespace proa::gpu {
namespace {

// MULTIPLY(d, a, b, keep) is d = a * b + (keep ? d : 0). Halves of `a` lie in shared memory, and floats in registers.
std::string multiply_code(int64_t tile_rows, bool halves) {
  const int64_t count = tile_rows / 2;
  std::string registers;
  std::string operands;
  for (int64_t i = 0; i < count; ++i) {
    registers += fmt::format("{}%{}", i > 0 ? ", " : "", i);
    operands += fmt::format("{}\"+f\"(d[{}])", i > 0 ? ", " : "", i);
  }
  const std::string left = halves ? fmt::format("%{}", count + 2)
                                  : fmt::format("{{%{}, %{}, %{}, %{}}}", count + 2, count + 3, count + 4, count + 5);
  return fmt::format(R"(asm volatile("{{ .reg .pred p; setp.ne.b32 p, %{}, 0; )"
                     R"(wgmma.mma_async.sync.aligned.m64n{}{} {{{}}}, {}, %{}, p, 1, 1{}; }}" )"
                     R"(: {} : "r"((int)(keep)), "l"(b), {}))",
                     count, tile_rows, halves ? "k16.f32.f16.f16" : "k8.f32.tf32.tf32", registers, left, count + 1,
                     halves ? ", 0, 0" : "", operands,
                     halves ? R"("l"(a))" : R"("r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w))");
}

// From [columns, depth] or its transpose to the order of packed_weight, padded with zeros to whole tiles.
template <class Element>
Tensor pack(const Tensor& weights, const Permutation& axes) {
  const bool columns_last = axes == Permutation{1, 0};
  const Tensor matrix = (columns_last ? weights : transposed(weights, axes)).aligned();
  const int64_t columns = matrix.shape()[columns_last ? 1 : 0];
  const int64_t depth = matrix.count() / columns;
  constexpr int64_t kPerStep = kStepBytes / sizeof(Element);
  const Tensor packed(DType::f32, {divide_up(columns, 2 * kGroupColumns) * 2, divide_up(depth, kPerStep),
                                   kGroupColumns * kStepBytes / 4});
  const float* source = matrix.elements<float>().data();
  auto* target = reinterpret_cast<Element*>(packed.elements<float>().data());
  for (int64_t group = 0; group < packed.shape()[0]; ++group) {
    for (int64_t step = 0; step < packed.shape()[1]; ++step) {
      for (int64_t column = group * kGroupColumns; column < (group + 1) * kGroupColumns; ++column) {
        for (int64_t i = 0; i < kPerStep; ++i) {
          const int64_t k = step * kPerStep + (i ^ (column % 8 * (kPerStep / 8)));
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

// It runs where `is_chosen` is 1.
void launch(Draft& draft, const TiledProduct& product, const Tiling& tiling, Dim rows, Dim is_chosen,
            int multiprocessors) {
  const Dim tiles = ceil_div(rows, tiling.rows) * divide_up(product.columns, tiling.groups * kGroupColumns);
  const Dim splits = rows.is_known() || tiling.splits == 1 ? tiling.splits
                                                           : min(max(floor_div(multiprocessors, max(tiles, 1)), 1),
                                                                 std::min(divide_up(product.steps, 2), kMostSplits));
  draft.define_size("GROUPS", tiling.groups);
  draft.define_size("TILE_ROWS", tiling.rows);
  draft.define_size("STAGES", tiling.stages);
  draft.define_size("BARRIERS", tiling.barriers);
  draft.define_size("SPLITS", splits);
  draft.define_size("LEAST_SPLITS", splits.bounds().low);
  draft.define_size("MOST_SPLITS", splits.bounds().high);
  draft.define("MULTIPLY(d, a, b, keep)", multiply_code(tiling.rows, product.halves));
  draft.resident_blocks = static_cast<int>(tiling.resident);
  draft.shared_bytes = static_cast<int>(tiling.shared_bytes);
  // As many as the registers hold.
  draft.define("TOGETHER",
               tiling.is_streaming && tiling.threads() == 512 ? "(LANES < 8 ? 6 : 4)" : "(LANES < 8 ? 4 : 3)");
  const bool streams = tiling.is_streaming;
  const Value* x = draft.node().inputs[kData];
  if (streams && product.is_mapped) draft.map_matrix(x, rows, x->dim(-1).value(), tiling.rows);
  const char* clustered_name = product.halves ? "half_product" : "split_product";
  draft.launch(streams ? "streaming_product" : clustered_name, static_cast<int>(tiling.threads()),
               {(streams ? min(tiles, multiprocessors) : tiles) * is_chosen, 1, splits},
               fmt::format("{}{}", kProductOpening, streams ? kStreamingBody : kClusteredBody),
               fmt::format("{}{}{}", kSplitSource, kProductHelpers, streams ? kStreamingHelpers : kClusteredHelpers));
}

}  // namespace

bool generate_split_product(Draft& draft, int multiprocessors, bool allows_fp16) {
  const std::optional<Product> shape = define_product(draft, allows_fp16 ? 8 : 4);
  if (!shape || shape->weight_axes.empty() || shape->rows == 0) return false;
  const Value* weights = draft.node().inputs[kWeights];
  const bool halves = allows_fp16 && fits_halves(weights->constant);
  const Value* x = draft.node().inputs[kData];
  const bool can_be_mapped =
      shape->is_matrix && floor_mod(shape->depth, 8) == 0 && x->dim(-1) == shape->depth && !x->is_constant();
  TiledProduct product = {.rows = 0,
                          .columns = shape->columns.value(),
                          .steps = divide_up(shape->depth.value(), kStepBytes / (halves ? 2 : 4)),
                          .has_free_rows = !shape->rows.is_known(),
                          .halves = halves,
                          .is_mapped = halves && can_be_mapped};
  // The packed weights are indexed with 32 bits.
  if (product.columns == 0 || product.steps == 0 || round_up(product.columns, 128) * product.steps > (1 << 25))
    return false;
  draft.define_weights("w", weights, halves ? "wgmma fp16" : "wgmma", shape->weight_axes,
                       halves ? pack<Float16> : pack<float>);
  if (halves) draft.prefer_halves(x);
  // Eight floats would take two accesses, each to half of a sector.
  if (allows_fp16 && product.columns % 8 == 0) draft.define("LANES", "(kIsHalfWriter<decltype(y)> ? 8 : 4)");
  draft.define("IS_MATRIX", product.is_mapped ? "1" : "0");
  draft.define("HALVES", halves ? "1" : "0");
  draft.define_size("RUN", lanes_dividing(shape->run, 8));

  // Free rows get a tiling for few of them, and one for many.
  constexpr int64_t kFewRows = 256;
  constexpr int64_t kManyRows = 8192;
  constexpr int64_t kBetween = 1536;
  constexpr int kTilingsWorthTiming = 16;
  const Dim is_few = shape->rows.is_known() ? 1 : less(shape->rows, kBetween);
  draft.variant_count = kTilingsWorthTiming;
  for (const auto& [typical, is_chosen] : {std::pair(kFewRows, is_few), std::pair(kManyRows, 1 - is_few)}) {
    if (is_chosen == 0) continue;
    product.rows = shape->rows.is_known() ? shape->rows.value() : typical;
    const std::vector<Tiling> tilings = rank_tilings(product, multiprocessors);
    const Tiling& tiling = tilings[std::min<size_t>(draft.variant, tilings.size() - 1)];
    if (draft.variant > 0) {
      draft.remark +=
          fmt::format("/{}x{}x{}x{}", tiling.rows, tiling.groups * kGroupColumns, tiling.splits, tiling.resident);
    }
    launch(draft, product, tiling, shape->rows, is_chosen, multiprocessors);
  }
  return true;
}

}  // namespace proa::gpu
