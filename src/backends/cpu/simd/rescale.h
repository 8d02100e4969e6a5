#pragma once

// Rescaling on vectors, bit for bit as Requantize defines it.

#include "backends/cpu/simd/dot.h"

namespace proa::cpu::PROA_ISA {

using Method = Rescaling::Method;

// One vector's parameters.
template <Method kMethod>
class LaneRescaler {
 public:
  HWY_INLINE LaneRescaler(const Rescaling& rescaling, int64_t lane)
      : factors_(load(rescaling.factors + lane)),
        rights_(kMethod != Method::floats ? load(rescaling.rights + lane) : factors_),
        nudges_(kMethod == Method::general ? load(rescaling.nudges + lane)
                                           : hn::BitCast(kInts, splat(int64_t{rescaling.nudge}))),
        lefts_(rescaling.lefts != nullptr ? rescaling.lefts + lane : nullptr) {}

  // The result before the zero point; twice that for the fixed-point methods.
  HWY_INLINE Ints operator()(Ints sums) const {
    if constexpr (kMethod == Method::floats) {
      const Floats scaled = hn::ConvertTo(kFloats, sums) * hn::BitCast(kFloats, factors_);
      return round_small(clamped(scaled, -0x1p21F, 0x1p21F));
    } else if constexpr (kMethod == Method::positive) {
      const Longs nudge = hn::BitCast(kLongs, nudges_);
      const Ints even = hn::BitCast(kInts, hn::MulEven(sums, factors_) + nudge);
      const Ints odd = hn::BitCast(kInts, hn::MulEven(odd_lanes(sums), odd_lanes(factors_)) + nudge);
      return hn::OddEven(odd, hn::Shuffle2301(even)) >> rights_;
    } else {
      if (lefts_ != nullptr) {
        const Ints limit = splat(INT32_MAX) >> load(lefts_);
        sums = hn::Min(hn::Max(sums, hn::Neg(limit)), limit) << load(lefts_);
      }
      const Longs even = hn::MulEven(sums, factors_) + hn::BitCast(kLongs, hn::OddEven(splat(0), nudges_));
      const Longs odd = hn::MulEven(odd_lanes(sums), odd_lanes(factors_)) + hn::BitCast(kLongs, odd_lanes(nudges_));
      const Ints high =
          hn::OddEven(hn::BitCast(kInts, odd + odd), hn::BitCast(kInts, hn::ShiftRight<31>(hn::BitCast(kBits, even))));
      return (high + hn::ShiftRight<31>(sums & (nudges_ + nudges_))) >> rights_;
    }
  }

 private:
  using Longs = VecOf<int64_t>;
  static constexpr Tag<int64_t> kLongs = {};
  static constexpr Tag<uint64_t> kBits = {};

  static HWY_INLINE Ints odd_lanes(Ints x) { return hn::BitCast(kInts, hn::ShiftRight<32>(hn::BitCast(kBits, x))); }

  Ints factors_;
  Ints rights_;
  Ints nudges_;
  const int32_t* lefts_;
};

// The rest of the way to 8 or 16 bits. Unsigned bytes are worked on as signed ones, and flipped at the end.
template <Method kMethod>
class Narrower {
 public:
  HWY_INLINE explicit Narrower(const Rescaling& rescaling)
      : shift_(rescaling.to == DType::u8 ? 128 : 0),
        offset_(kHalves ? 2 * (rescaling.zero_point - shift_) + 1 : rescaling.zero_point - shift_),
        low_(rescaling.low - shift_),
        high_(rescaling.high - shift_) {}

  HWY_INLINE Shorts to_shorts(Ints a, Ints b) const {
    return hn::ShiftRight<kHalves ? 1 : 0>(hn::SaturatedAdd(pack(a, b), splat(static_cast<int16_t>(offset_))));
  }
  HWY_INLINE Bytes to_bytes(Shorts a, Shorts b) const {
    const Bytes limited =
        hn::Min(hn::Max(pack(a, b), splat(static_cast<int8_t>(low_))), splat(static_cast<int8_t>(high_)));
    return limited ^ splat(static_cast<int8_t>(shift_));
  }
  HWY_INLINE Ints to_wide(Ints x) const {
    constexpr int32_t kBeyond = 1 << 20;
    const Ints level =
        hn::ShiftRight<kHalves ? 1 : 0>(hn::Min(hn::Max(x, splat(-kBeyond)), splat(kBeyond)) + splat(offset_));
    return hn::Min(hn::Max(level, splat(low_)), splat(high_));
  }

 private:
  static constexpr bool kHalves = kMethod != Method::floats;
  int32_t shift_;
  int32_t offset_;
  int32_t low_;
  int32_t high_;
};

// Takes 32-bit lane source(i) to lane i.
template <class Source>
HWY_INLINE auto lane_order(const Source& source) {
  int32_t indices[kLanes];
  PROA_UNROLL for (int lane = 0; lane < kLanes; ++lane) indices[lane] = source(lane);
  return hn::SetTableIndices(kInts, indices);
}

template <class Order>
HWY_INLINE Bytes reordered(Bytes bytes, const Order& order) {
  return hn::BitCast(kBytes, hn::TableLookupLanes(hn::BitCast(kInts, bytes), order));
}

template <class Visit>
HWY_INLINE void with_method(Method method, const Visit& visit) {
  if (method == Method::floats) visit.template operator()<Method::floats>();
  if (method == Method::positive) visit.template operator()<Method::positive>();
  if (method == Method::general) visit.template operator()<Method::general>();
}

// Rescales [rows, columns] sums, with the parameters from `lane` on. Strides count elements.
struct SumBlock {
  const int32_t* sums;
  int64_t rows;
  int64_t columns;
  int64_t sums_stride;
  void* output;
  int64_t output_stride;
  int64_t lane;
};
void rescale_block(const Rescaling& rescaling, const SumBlock& block);
void dequantize_block(const Dequantizing& dequantizing, const SumBlock& given);

void integer_gemm(Packing packing, const Product& product, const IntegerFinish& finish);
void multiply_row(Packing packing, const void* row, int64_t depth, const int32_t* weights, int64_t columns,
                  const int32_t* bias, int32_t* sums);
void integer_winograd(const WinogradBand& band, const IntegerFinish& finish);
void integer_depthwise(Packing packing, const FlatDepthwise& work);

}  // namespace proa::cpu::PROA_ISA
