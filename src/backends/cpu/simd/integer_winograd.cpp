// Winograd's method in integers, at 0, ±1, ±2 and infinity. A word holds two channels in 16 bits, which have room for
// transformed bytes. Sums wrap, and come out 576 times too large, so results are exact up to kLargestWinogradSum.

#include "backends/cpu/simd/rescale.h"
#include "backends/cpu/simd/tiles.h"
#include "backends/cpu/simd/winograd.h"

namespace proa::cpu::PROA_ISA {
namespace {

template <int kBits, class Vector>
HWY_INLINE Vector doubled(Vector x) {
  return kBits == 1 ? x + x : hn::ShiftLeft<kBits>(x);
}
HWY_INLINE Shorts pairs_of(Ints words) { return hn::BitCast(kShorts, words); }

template <class... Pairs>
HWY_INLINE Line<int32_t> as_words(Pairs... pairs) {
  return {hn::BitCast(kInts, pairs)...};
}

struct SumTile {
  using Word = int32_t;

  static HWY_INLINE Ints multiply_add(Ints a, Ints b, Ints sum) { return dot_add<Packing::pairs>(a, b, sum); }
  static HWY_INLINE Ints start(int64_t /*column*/) { return splat(0); }
  template <int kRows, int kVectors>
  HWY_INLINE void prepare(int64_t /*row*/, int64_t /*column*/) const {}
  HWY_INLINE void stored(Range /*rows*/, Range /*columns*/) const {}

  template <int kRows, int kVectors>
  HWY_INLINE void store(Ints (&sums)[kRows][kVectors], int64_t row, int64_t /*column*/, int64_t /*count*/) const {
    int32_t* place = c + row * kVectors * kLanes;
    if (adds) {
      PROA_UNROLL for (int i = 0; i < kRows * kVectors; ++i) sums[i / kVectors][i % kVectors] +=
          load(place + i * kLanes);
    }
    PROA_UNROLL for (int i = 0; i < kRows * kVectors; ++i)
        PROA_ISA::store(sums[i / kVectors][i % kVectors], place + i * kLanes);
  }

  int32_t* c;
  bool adds;
};

struct IntegerForm {
  using Word = int32_t;

  static HWY_INLINE Line<int32_t> transform_input(const Line<int32_t>& words) {
    const auto d = [&](int index) { return pairs_of(words[index]); };
    const Shorts even_one = d(4) - doubled<2>(d(2));
    const Shorts odd_one = d(3) - doubled<2>(d(1));
    const Shorts even_two = d(4) - d(2);
    const Shorts odd_two = d(3) - d(1);
    return as_words(doubled<2>(d(0) - d(2)) + even_two, even_one + odd_one, even_one - odd_one,
                    even_two + doubled<1>(odd_two), even_two - doubled<1>(odd_two), d(5) - d(3) - doubled<2>(odd_two));
  }

  static HWY_INLINE Line<int32_t> transform_filter(Ints first, Ints second, Ints third) {
    const Shorts g1 = pairs_of(second);
    const Shorts even_one = pairs_of(first) + pairs_of(third);
    const Shorts even_two = pairs_of(first) + doubled<2>(pairs_of(third));
    return as_words(first, even_one + g1, even_one - g1, even_two + doubled<1>(g1), even_two - doubled<1>(g1), third);
  }

  // With the normalising factors times 24: 6, -4, -4, 1, 1 and 24.
  static HWY_INLINE Line<int32_t, 4> transform_output(const Line<int32_t>& m) {
    const Ints sum_one = doubled<2>(m[1] + m[2]);
    const Ints gap_one = doubled<2>(m[1] - m[2]);
    const Ints sum_two = m[3] + m[4];
    const Ints gap_two = m[3] - m[4];
    return {m[0] * splat(6) + sum_two - sum_one, doubled<1>(gap_two) - gap_one, doubled<2>(sum_two) - sum_one,
            m[5] * splat(24) + doubled<3>(gap_two) - gap_one};
  }

  static void multiply(const Product& product, bool adds) {
    const auto* b = static_cast<const std::byte*>(product.b);
    PanelWalk walk = {product, b, {0, product.columns}, b, 0, static_cast<const std::byte*>(product.a)};
    run_panel<SumTile, kWidestPanel>(walk, {static_cast<int32_t*>(product.c), adds}, product.columns / kLanes);
  }

  template <class Transform>
  HWY_INLINE void store_tile(TilePlace place, Range columns, const Transform& transform) const {
    constexpr int32_t kNinth = 0x38E38E39;  // times 9, it wraps to 1
    HWY_ALIGN int32_t sums[4][4][kPanelColumns];
    for (int64_t c = columns.begin; c < columns.end; c += kLanes) {
      const Ints bias = load(finish.bias + c);
      transform(c, [&](int y, const Line<int32_t, 4>& row) PROA_INLINE_LAMBDA {
        PROA_UNROLL for (int x = 0; x < 4; ++x)
            store(hn::ShiftRight<6>(row[x] * splat(kNinth)) + bias, &sums[y][x][c - columns.begin]);
      });
    }
    for (int64_t y = 0; y < lesser(place.rows, 4); ++y) {
      std::byte* target = output + (place.pixel + y * width) * channels + columns.begin;
      rescale_block(*finish.rescaling, {sums[y][0], lesser(place.columns, 4), columns.end - columns.begin,
                                        kPanelColumns, target, channels, columns.begin});
    }
  }

  static bool stored(Range /*columns*/, bool /*is_last*/) { return true; }

  IntegerFinish finish;
  std::byte* output;
  int64_t width;
  int64_t channels;
};

}  // namespace

void integer_winograd(const WinogradBand& band, const IntegerFinish& finish) {
  Winograd<IntegerForm>::run(band, {finish, static_cast<std::byte*>(band.output), band.width, band.out_channels});
}

}  // namespace proa::cpu::PROA_ISA
