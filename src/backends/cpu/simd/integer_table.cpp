// Staging, rescaling, and the table.

#include "backends/cpu/simd/rescale.h"
#include "backends/cpu/simd/winograd.h"

namespace proa::cpu::PROA_ISA {
namespace {

template <class T>
void widen(const T* HWY_RESTRICT source, int16_t* HWY_RESTRICT target, int64_t count, int16_t zero_point) {
  constexpr hn::Rebind<T, Tag<int16_t>> kHalf;
  constexpr int64_t kStep = 2 * kLanes;
  int64_t i = 0;
  for (; i + kStep <= count; i += kStep)
    store(hn::PromoteTo(kShorts, hn::LoadU(kHalf, source + i)) - splat(zero_point), target + i);
  for (; i < count; ++i) target[i] = static_cast<int16_t>(source[i] - zero_point);
}

void stage(Packing packing, DType from, int32_t zero_point, const std::byte* source, std::byte* target, int64_t count) {
  auto* shorts = reinterpret_cast<int16_t*>(target);
  if (from == DType::i16) {
    std::memcpy(target, source, count * sizeof(int16_t));
  } else if (packing == Packing::quads) {
    const Bytes flip = splat<int8_t>(from != kQuadData ? INT8_MIN : 0);
    for_each_vector<int8_t>(0, count, [&](int64_t i, const auto& lanes) {
      lanes.store(lanes.load(reinterpret_cast<const int8_t*>(source) + i) ^ flip,
                  reinterpret_cast<int8_t*>(target) + i);
    });
  } else if (from == DType::i8) {
    widen(reinterpret_cast<const int8_t*>(source), shorts, count, static_cast<int16_t>(zero_point));
  } else {
    widen(reinterpret_cast<const uint8_t*>(source), shorts, count, static_cast<int16_t>(zero_point));
  }
}

template <Method kMethod, int kVectors>
void rescale_to_bytes(const Rescaling& rescaling, const SumBlock& given) {
  // Passed by value, it would be read in wider pieces than it was just written, which stalls.
  const SumBlock block = given;
  const auto at = [&](int vector) {
    return LaneRescaler<kMethod>(rescaling, block.lane + (vector < kVectors ? vector : 0) * kLanes);
  };
  const LaneRescaler<kMethod> rescalers[4] = {at(0), at(1), at(2), at(3)};
  const Narrower<kMethod> narrower(rescaling);
  const auto order = lane_order([](int lane) { return lane % (kLanes / 4) * 4 + lane / (kLanes / 4); });
  const Front<int32_t> last(block.columns - (kVectors - 1) * kLanes);
  const Front<int8_t> stored(block.columns);
  for (int64_t row = 0; row < block.rows; ++row) {
    const int32_t* sums = block.sums + row * block.sums_stride;
    Ints steps[4];
    PROA_UNROLL for (int v = 0; v < 4; ++v) {
      steps[v] = v >= kVectors
                     ? steps[0]
                     : rescalers[v](v + 1 < kVectors ? load(sums + v * kLanes) : last.load(sums + v * kLanes));
    }
    const Shorts front = narrower.to_shorts(steps[0], steps[1]);
    const Bytes bytes = narrower.to_bytes(front, kVectors > 2 ? narrower.to_shorts(steps[2], steps[3]) : front);
    auto* output = static_cast<int8_t*>(block.output) + row * block.output_stride;
    // A load that follows a masked store has to wait for it.
    block.columns == kVectorBytes ? store(reordered(bytes, order), output)
                                  : stored.store(reordered(bytes, order), output);
  }
}

template <Method kMethod>
void rescale_to_shorts(const Rescaling& rescaling, const SumBlock& given) {
  const SumBlock block = given;
  const Narrower<kMethod> narrower(rescaling);
  for (int64_t column = 0; column < block.columns; column += kLanes) {
    const LaneRescaler<kMethod> rescaler(rescaling, block.lane + column);
    const Front<int32_t> loaded(lesser(block.columns - column, kLanes));
    const Front<int16_t> stored(lesser(block.columns - column, kLanes));
    for (int64_t row = 0; row < block.rows; ++row) {
      const Ints levels = narrower.to_wide(rescaler(loaded.load(block.sums + row * block.sums_stride + column)));
      stored.store(hn::ZeroExtendVector(kShorts, hn::DemoteTo(hn::Half<Tag<int16_t>>(), levels)),
                   static_cast<int16_t*>(block.output) + row * block.output_stride + column);
    }
  }
}

// For up to four vectors of columns.
void rescale_strip(const Rescaling& rescaling, const SumBlock& block) {
  with_method(rescaling.method, [&]<Method kMethod>() {
    constexpr decltype(&rescale_to_shorts<kMethod>) kByWidth[] = {
        rescale_to_bytes<kMethod, 1>, rescale_to_bytes<kMethod, 2>, rescale_to_bytes<kMethod, 3>,
        rescale_to_bytes<kMethod, 4>};
    (rescaling.to == DType::i16 ? rescale_to_shorts<kMethod> : kByWidth[(block.columns - 1) / kLanes])(rescaling,
                                                                                                       block);
  });
}

void requantize(const Rescaling& rescaling, const int32_t* sums, int64_t rows, int64_t columns, void* output) {
  rescale_block(rescaling, {sums, rows, columns, columns, output, columns, 0});
}

void dequantize(const Dequantizing& dequantizing, const int32_t* sums, int64_t columns, float* output) {
  dequantize_block(dequantizing, {sums, 1, columns, columns, output, columns, 0});
}

}  // namespace

void dequantize_block(const Dequantizing& dequantizing, const SumBlock& given) {
  const auto [factors, has_one_factor, bias, low, high] = dequantizing;
  const SumBlock block = given;
  for (int64_t column = 0; column < block.columns; column += kLanes) {
    const int64_t count = lesser(block.columns - column, kLanes);
    const Front<float> lanes(count);
    const Front<int32_t> sums(count);
    const Floats factor = has_one_factor ? splat(*factors) : lanes.load(factors + block.lane + column);
    const Floats added = bias != nullptr ? load(bias + block.lane + column) : splat(-0.0F);
    for (int64_t row = 0; row < block.rows; ++row) {
      const Floats scaled = hn::ConvertTo(kFloats, sums.load(block.sums + row * block.sums_stride + column)) * factor;
      lanes.store(clamped(scaled + added, low, high),
                  static_cast<float*>(block.output) + row * block.output_stride + column);
    }
  }
}

void rescale_block(const Rescaling& rescaling, const SumBlock& block) {
  constexpr int64_t kStrip = 4 * kLanes;
  const int64_t bytes = rescaling.to == DType::i16 ? 2 : 1;
  auto* output = static_cast<std::byte*>(block.output);
  if (block.columns == rescaling.period && block.sums_stride == block.columns && block.output_stride == block.columns) {
    // Narrow rows are taken several at a time.
    const int64_t count = block.rows * block.columns;
    const int64_t whole = count / kStrip * kStrip;
    if (whole > 0) rescale_strip(rescaling, {block.sums, whole / kStrip, kStrip, kStrip, output, kStrip, 0});
    if (whole < count)
      rescale_strip(rescaling, {block.sums + whole, 1, count - whole, 0, output + whole * bytes, 0, 0});
    return;
  }
  for (int64_t column = 0; column < block.columns; column += kStrip) {
    rescale_strip(rescaling, {block.sums + column, block.rows, lesser(block.columns - column, kStrip),
                              block.sums_stride, output + column * bytes, block.output_stride, block.lane + column});
  }
}

extern const IntegerKernels kIntegerKernels = {
    .lanes = kLanes,
    .widest_panel = kWidestPanel,
    .has_quads = kHasQuads,
    .stage = stage,
    .gemm = integer_gemm,
    .multiply_row = multiply_row,
    .winograd = integer_winograd,
    .winograd_scratch = winograd_scratch,
    .depthwise = integer_depthwise,
    .dequantize = dequantize,
    .requantize = requantize,
};

}  // namespace proa::cpu::PROA_ISA
