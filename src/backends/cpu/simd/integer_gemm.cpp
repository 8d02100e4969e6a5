#include "backends/cpu/simd/rescale.h"
#include "backends/cpu/simd/tiles.h"

namespace proa::cpu::PROA_ISA {
namespace {

// Collects a few tiles' sums in the first-level cache, and rescales them from there.
template <Packing kPacking>
struct IntegerTile {
  using Word = int32_t;

  static HWY_INLINE Ints multiply_add(Ints a, Ints b, Ints sum) { return dot_add<kPacking>(a, b, sum); }

  HWY_INLINE Ints start(int64_t column) const { return load(finish.bias + column); }

  template <int kRows, int kVectors>
  HWY_INLINE void prepare(int64_t /*row*/, int64_t /*column*/) const {}

  template <int kRows, int kVectors>
  HWY_INLINE void store(Ints (&sums)[kRows][kVectors], int64_t row, int64_t /*column*/, int64_t count) const {
    if (finish.row_excess != nullptr) {
      PROA_UNROLL for (int m = 0; m < kRows; ++m) {
        PROA_UNROLL for (int v = 0; v < kVectors; ++v) sums[m][v] -= splat(finish.row_excess[row + m]);
      }
    }
    // Each row overwrites the lanes that the one before had to spare.
    int32_t* place = held + (row - *first_held) * count;
    PROA_UNROLL for (int m = 0; m < kRows; ++m, place += count) {
      PROA_UNROLL for (int v = 0; v < kVectors; ++v) PROA_ISA::store(sums[m][v], place + v * kLanes);
    }
  }

  template <int kFold, int kRows, int kVectors>
  HWY_INLINE void store_folded(Ints (&sums)[kRows][kVectors], int64_t row, int64_t rows) const {
    if (finish.row_excess != nullptr) {
      const auto is_first = (hn::Iota(kInts, 0) & splat(kFold - 1)) == splat(0);
      PROA_UNROLL for (int m = 0; m < kRows; ++m) {
        const Ints excess = hn::IfThenElseZero(is_first, splat(finish.row_excess[row + lesser(m, rows - 1)]));
        PROA_UNROLL for (int v = 0; v < kVectors; ++v) sums[m][v] -= excess;
      }
    }
    int32_t* place = held + (row - *first_held) * (kVectors * kLanes / kFold);
    unfold<kFold>(sums, [&](int64_t index, Ints sum) PROA_INLINE_LAMBDA { PROA_ISA::store(sum, place + index); });
  }

  void stored(Range rows, Range columns) const {
    const Rescaling& rescaling = *finish.rescaling;
    const int64_t count = columns.end - columns.begin;
    const int64_t width = product->fold > 1 ? round_up(count * product->fold, kLanes) / product->fold : count;
    const int64_t corner = rows.begin * product->c_stride + columns.begin;
    *first_held = rows.end == product->rows ? 0 : rows.end;
    if (rescaling.method != Method::none) {
      auto* output = static_cast<std::byte*>(product->c) + corner * (rescaling.to == DType::i16 ? 2 : 1);
      rescale_block(rescaling, {held, rows.end - rows.begin, count, width, output, product->c_stride,
                                finish.first_lane + columns.begin});
      return;
    }
    if (finish.dequantizing != nullptr) {
      dequantize_block(*finish.dequantizing,
                       {held, rows.end - rows.begin, count, width, static_cast<float*>(product->c) + corner,
                        product->c_stride, finish.first_lane + columns.begin});
      return;
    }
    const bool is_dense = count == product->c_stride && count == width;
    const int64_t run = is_dense ? count * (rows.end - rows.begin) : count;
    for (int64_t row = 0; row < (is_dense ? 1 : rows.end - rows.begin); ++row) {
      std::memcpy(static_cast<int32_t*>(product->c) + corner + row * product->c_stride, held + row * width,
                  run * sizeof(int32_t));
    }
  }

  IntegerFinish finish;
  const Product* product;
  int32_t* held;
  int64_t* first_held;
};

template <Packing kPacking>
void gemm_with(const Product& product, const IntegerFinish& finish) {
  HWY_ALIGN int32_t held[kMostRowsAtOnce * kWidestPanel * kLanes];
  int64_t first_held = 0;
  run_product(product, IntegerTile<kPacking>{finish, &product, held, &first_held});
}

// Two sets of sums take turns, since one would wait for its own latency.
template <Packing kPacking, int kVectors = kWidestPanel>
HWY_INLINE void multiply_panel(const std::byte* row, int64_t depth, const int32_t* weights, int64_t width,
                               const int32_t* bias, int32_t* result) {
  if constexpr (kVectors > 1) {
    if (width < kVectors * kLanes)
      return multiply_panel<kPacking, kVectors - 1>(row, depth, weights, width, bias, result);
  }
  Carried<int32_t> sums[2][kVectors];
  PROA_UNROLL for (int v = 0; v < kVectors; ++v) sums[0][v] = load(bias + v * kLanes), sums[1][v] = splat(0);
  const auto step = [&](auto& set, int64_t k) PROA_INLINE_LAMBDA {
    const Ints a = spread<int32_t, 1>(row + 4 * k);
    PROA_UNROLL for (int v = 0; v < kVectors; ++v) set[v] =
        dot_add<kPacking>(a, load(weights + (k * kVectors + v) * kLanes), set[v]);
  };
  if (depth % 2 != 0) step(sums[0], 0);
  for (int64_t k = depth % 2; k < depth; k += 2) step(sums[0], k), step(sums[1], k + 1);
  PROA_UNROLL for (int v = 0; v < kVectors; ++v) store(Ints(sums[0][v]) + Ints(sums[1][v]), result + v * kLanes);
}

}  // namespace

void multiply_row(Packing packing, const void* row, int64_t depth, const int32_t* weights, int64_t columns,
                  const int32_t* bias, int32_t* sums) {
  const Panels panels(columns, kLanes, kWidestPanel);
  const auto* words = static_cast<const std::byte*>(row);
  for (int64_t panel = 0, begin = 0; panel < panels.count; ++panel) {
    const int64_t width = panels.vectors % kWidestPanel == 0 ? kWidestPanel * kLanes : panels.width(panel);
    if (kHasQuads && packing == Packing::quads) {
      multiply_panel<Packing::quads>(words, depth, weights + begin * depth, width, bias + begin, sums + begin);
    } else {
      multiply_panel<Packing::pairs>(words, depth, weights + begin * depth, width, bias + begin, sums + begin);
    }
    begin += width;
  }
}

void integer_gemm(Packing packing, const Product& product, const IntegerFinish& finish) {
  if constexpr (kHasQuads) {
    if (packing == Packing::quads) return gemm_with<kHasQuads ? Packing::quads : Packing::pairs>(product, finish);
  }
  gemm_with<Packing::pairs>(product, finish);
}

}  // namespace proa::cpu::PROA_ISA
