// Winograd's method in floats. It interpolates at 0, ±a, ±b and infinity, with a = 1/sqrt(2) and b = sqrt(2), which
// loses fewer bits than the usual ±1 and ±2. The normalising factors are in the output transform, where they are free.

#include "backends/cpu/simd/float_kernels.h"
#include "backends/cpu/simd/winograd.h"

namespace proa::cpu::PROA_ISA {
namespace {

constexpr float kA = 0.707106781F;
constexpr float kB = 1.41421356F;
constexpr float kNormA = -2.0F / 3;  // 1 / (2 a^2 (a^2 - b^2))
constexpr float kNormB = 1.0F / 6;

struct FloatForm {
  using Word = float;

  static HWY_INLINE Line<float> transform_input(const Line<float>& d) {
    const Floats even_a = plus_times(d[4], -2, d[2]);
    const Floats odd_a = plus_times(d[3], -2, d[1]);
    const Floats even_b = plus_times(d[4], -0.5F, d[2]);
    const Floats odd_b = plus_times(d[3], -0.5F, d[1]);
    return {plus_times(d[0] + d[4], -2.5F, d[2]), plus_times(even_a, kA, odd_a),  plus_times(even_a, -kA, odd_a),
            plus_times(even_b, kB, odd_b),        plus_times(even_b, -kB, odd_b), plus_times(d[1] + d[5], -2.5F, d[3])};
  }

  static HWY_INLINE Line<float> transform_filter(Floats g0, Floats g1, Floats g2) {
    const Floats even_a = plus_times(g0, 0.5F, g2);
    const Floats even_b = plus_times(g0, 2, g2);
    return {g0,
            plus_times(even_a, kA, g1),
            plus_times(even_a, -kA, g1),
            plus_times(even_b, kB, g1),
            plus_times(even_b, -kB, g1),
            g2};
  }

  static HWY_INLINE Line<float, 4> transform_output(const Line<float>& m) {
    const Floats sum_a = m[1] + m[2];
    const Floats gap_a = m[1] - m[2];
    const Floats sum_b = m[3] + m[4];
    const Floats gap_b = m[3] - m[4];
    return {plus_times(plus_times(m[0], kNormA, sum_a), kNormB, sum_b),
            plus_times(splat(kNormA * kA) * gap_a, kNormB * kB, gap_b),
            plus_times(splat(kNormA / 2) * sum_a, kNormB * 2, sum_b),
            plus_times(plus_times(m[5], kNormA * kA / 2, gap_a), kNormB * kB * 2, gap_b)};
  }

  static void multiply(const Product& product, bool adds) {
    gemm(product, {.residual = adds ? static_cast<const float*>(product.c) : nullptr});
  }

  template <class Transform>
  HWY_INLINE void store_tile(TilePlace place, Range columns, const Transform& transform) {
    for_each_vector(columns.begin, columns.end, [&](int64_t c, const auto& lanes) PROA_INLINE_LAMBDA {
      const auto index = [&](int y, int x) { return (place.pixel + y * width + x) * channels + c; };
      // For the next tile in the row.
      PROA_UNROLL for (int i = 0; i < 16; ++i) finisher.prefetch(output, index(i / 4, 4 + i % 4), 1);
      const Floats added = load(bias + c);
      Floats total = splat(0.0F);
      transform(c, [&](int y, const Line<float, 4>& row) PROA_INLINE_LAMBDA {
        total += (row[0] + row[1]) + (row[2] + row[3]);
        PROA_UNROLL for (int x = 0; x < 4; ++x) {
          if (x < place.columns) finisher.store(row[x] + added, output, index(y, x), lanes);
        }
      });
      witness += total - total;  // NOLINT(misc-redundant-expression): NaN unless it is finite
    });
  }

  HWY_INLINE bool stored(Range columns, bool is_last) const {
    if (!hn::AllFalse(kFloats, hn::IsNaN(witness))) return false;
    if (is_last) finisher.finish_rows(output, {0, height * width}, columns, channels);
    return true;
  }

  Finisher finisher;
  const float* bias;
  float* output;
  int64_t height;
  int64_t width;
  int64_t channels;
  Floats witness = splat(0.0F);
};

}  // namespace

bool winograd(const WinogradBand& band, const Finish& finish) {
  return Winograd<FloatForm>::run(band, {Finisher(finish), finish.bias, static_cast<float*>(band.output), band.height,
                                         band.width, band.out_channels});
}

void winograd_weights(const float* packed, int64_t channels, int64_t out_channels, float* transformed) {
  const Panels panels(out_channels, kLanes, kWidestPanel);
  for (int64_t panel = 0; panel < panels.count; ++panel) {
    const int64_t count = channels * panels.width(panel);
    for (const auto transform_row : kFilterRows<FloatForm>) {
      transform_row(packed, count, count, transformed, count);
      transformed += kPoints * count;
    }
    packed += 9 * count;
  }
}

}  // namespace proa::cpu::PROA_ISA
