// Windows that treat each channel on its own: depthwise convolution, pooling, and gathering a transposed convolution's
// taps.

#include <cmath>
#include <limits>

#include "backends/cpu/simd/float_kernels.h"

namespace proa::cpu::PROA_ISA {
namespace {

// Neighbouring windows that have the same taps inside the input.
struct Windows {
  int64_t y;
  int64_t x;
  Range down;
  Range across;
  int64_t corner;  // the index of the first one's tap (0, 0)
  int64_t step;    // to the next one's
  int64_t output;
};

// Calls visit<count>(windows) until all are done. Several go at once where they can, to hide the latency of their sums.
template <class Visit>
HWY_INLINE void for_each_window(const Geometry& g, const Band& band, const Visit& visit) {
  constexpr int kAtOnce = 4;
  for (int64_t y = band.first; y < band.last; ++y) {
    const Range down = taps_inside(g.y, y);
    const int64_t row = (y * g.y.stride - g.y.before - band.input_row) * g.x.input;
    for (int64_t x = 0; x < g.x.output;) {
      const int64_t start = x * g.x.stride - g.x.before;
      const Windows at = {y,
                          x,
                          down,
                          taps_inside(g.x, x),
                          (row + start) * g.channels,
                          g.x.stride * g.channels,
                          ((y - band.first) * g.x.output + x) * g.channels};
      const bool is_inner = x + kAtOnce <= g.x.output && start >= 0 && start + g.x.reach(kAtOnce) <= g.x.input;
      is_inner ? visit.template operator()<kAtOnce>(at) : visit.template operator()<1>(at);
      x += is_inner ? kAtOnce : 1;
    }
  }
}

// Calls visit(input index, tap) for each tap of the first window.
template <class Visit>
HWY_INLINE void for_each_tap(const Geometry& g, const Windows& at, const Visit& visit) {
  const int64_t step = g.x.dilation * g.channels;
  for (int64_t y = at.down.begin; y < at.down.end; ++y) {
    int64_t index = at.corner + y * g.y.dilation * g.x.input * g.channels + at.across.begin * step;
    for (int64_t x = at.across.begin; x < at.across.end; ++x, index += step) visit(index, y * g.x.size + x);
  }
}

void depthwise_any(const Geometry g, const Band& band, const float* weights, const Finish& finish) {
  const Finisher finisher(finish);
  const Range channels = channels_of(band, g.channels);
  const int64_t padded = round_up(g.channels, kLanes);
  const auto* input = reinterpret_cast<const float*>(band.input);
  auto* output = reinterpret_cast<float*>(band.output);
  for_each_window(g, band, [&]<int kCount>(const Windows& at) PROA_INLINE_LAMBDA {
    for_each_vector(channels.begin, channels.end, [&](int64_t c, const auto& lanes) PROA_INLINE_LAMBDA {
      Floats sums[kCount];
      PROA_UNROLL for (Floats& sum : sums) sum = load(finish.bias + c);
      for_each_tap(g, at, [&](int64_t index, int64_t tap) PROA_INLINE_LAMBDA {
        const Floats weight = load(weights + tap * padded + c);
        PROA_UNROLL for (int i = 0; i < kCount; ++i) sums[i] =
            hn::MulAdd(lanes.load(input + index + i * at.step + c), weight, sums[i]);
      });
      PROA_UNROLL for (int i = 0; i < kCount; ++i)
          finisher.store(sums[i], output, at.output + i * g.channels + c, lanes);
    });
  });
  finisher.finish_rows(output, {0, (band.last - band.first) * g.x.output}, channels, g.channels);
}

// Computes several neighbouring outputs at once, so that each input vector is loaded once for all that use it.
template <int kSize, int kStride>
class SlidingDepthwise {
 public:
  SlidingDepthwise(const Geometry& g, const Band& band, const float* weights, const Finish& finish)
      : g_(g),
        band_(band),
        weights_(weights),
        bias_(finish.bias),
        finisher_(finish),
        channels_(channels_of(band, g.channels)) {}

  HWY_INLINE void run() const {
    for (int64_t y = band_.first; y < band_.last; ++y) {
      const Range down = taps_inside(g_.y, y);
      const int64_t row = y * g_.y.stride - g_.y.before + down.begin * g_.y.dilation - band_.input_row;
      const int64_t pixel = (y - band_.first) * g_.x.output;
      for (int64_t x = 0; x < g_.x.output; x += kOutputs) {
        const int64_t column = x * kStride - g_.x.before;
        const int64_t outputs = g_.x.output - x;
        const Group group = {down, (row * g_.x.input + column) * g_.channels, (pixel + x) * g_.channels,
                             bits_below(g_.x.input - column) & ~bits_below(-column), outputs};
        group.inside == bits_below(kInputs) && outputs >= kOutputs ? compute_all<false>(group)
                                                                   : compute_all<true>(group);
      }
      finisher_.finish_rows(output(), {pixel, pixel + g_.x.output}, channels_, g_.channels);
    }
  }

 private:
  static constexpr int kOutputs = 8;
  static constexpr int kInputs = (kOutputs - 1) * kStride + kSize;

  struct Group {
    Range down;
    int64_t input;
    int64_t output;
    uint32_t inside;  // a bit for each input column that is not padding
    int64_t outputs;
  };

  static HWY_INLINE uint32_t bits_below(int64_t count) { return (1U << greater(lesser(count, kInputs), 0)) - 1; }
  HWY_INLINE float* output() const { return reinterpret_cast<float*>(band_.output); }

  template <bool kAtEdge>
  HWY_INLINE void compute_all(const Group& group) const {
    const bool ends_in_half = kLanes == 16 && channels_.end % kLanes == kLanes / 2 && channels_.begin < channels_.end;
    const int64_t end = channels_.end - (ends_in_half ? kLanes / 2 : 0);
    for_each_vector(channels_.begin, end,
                    [&](int64_t c, const auto& lanes) PROA_INLINE_LAMBDA { compute<kAtEdge>(group, c, lanes); });
    if (ends_in_half) compute<kAtEdge>(group, end, LowerHalf());
  }

  template <bool kAtEdge, class Lanes>
  HWY_INLINE void compute(const Group& group, int64_t c, const Lanes& lanes) const {
    const int64_t channels = g_.channels;
    const int64_t padded = round_up(channels, kLanes);
    const auto* input = reinterpret_cast<const float*>(band_.input);
    Floats sums[kOutputs];
    PROA_UNROLL for (Floats& sum : sums) sum = load(bias_ + c);
    const float* weights = weights_ + group.down.begin * kSize * padded + c;
    int64_t row = group.input + c;
    for (int64_t y = group.down.begin; y < group.down.end; ++y, row += g_.y.dilation * g_.x.input * channels) {
      Floats taps[kSize];
      PROA_UNROLL for (int k = 0; k < kSize; ++k, weights += padded) pin(taps[k] = load(weights));
      const float* pixel = input + row;
      PROA_UNROLL for (int j = 0; j < kInputs; ++j, pixel += channels) {
        asm("" : "+r"(pixel));  // One pointer that walks, or the compiler keeps one for each column and spills them.
        if (kAtEdge && (group.inside >> j & 1) == 0) continue;
        Floats value = lanes.load(pixel);
        pin(value);
        PROA_UNROLL for (int k = 0; k < kSize; ++k) {
          const int out = (j - k) / kStride;
          if (j >= k && (j - k) % kStride == 0 && out < kOutputs) sums[out] = hn::MulAdd(value, taps[k], sums[out]);
        }
      }
    }
    const int64_t outputs = group.outputs;
    finisher_.store_all(sums, output(), [&, first = group.output + c](auto& all, const auto& visit) PROA_INLINE_LAMBDA {
      int64_t index = first;
      PROA_UNROLL for (int out = 0; out < kOutputs; ++out, index += channels) {
        asm("" : "+r"(index));
        if (!kAtEdge || out < outputs) visit(all[out], index, lanes);
      }
    });
  }

  const Geometry g_;
  const Band band_;
  const float* const weights_;
  const float* const bias_;
  const Finisher finisher_;
  const Range channels_;
};

template <int kSize, int kStride>
HWY_NOINLINE bool try_sliding(const Geometry& g, const Band& band, const float* weights, const Finish& finish) {
  if (g.x.size != kSize || g.x.stride != kStride || g.x.dilation != 1 || g.x.output < 3) return false;
  SlidingDepthwise<kSize, kStride>(g, band, weights, finish).run();
  return true;
}

// Folds each window with `combine`, and then with the function that `conclude` gives for it.
template <class T, class Combine, class Conclude>
HWY_INLINE void pool(const Geometry g, const Band& band, T identity, const Combine& combine, const Conclude& conclude) {
  const Range channels = channels_of(band, g.channels, Front<T>::kAll);
  const auto* input = reinterpret_cast<const T*>(band.input);
  auto* output = reinterpret_cast<T*>(band.output);
  for_each_window(g, band, [&]<int kCount>(const Windows& at) PROA_INLINE_LAMBDA {
    const auto finish = conclude(at);
    for_each_vector<T>(channels.begin, channels.end, [&](int64_t c, const auto& lanes) PROA_INLINE_LAMBDA {
      VecOf<T> folded[kCount];
      PROA_UNROLL for (VecOf<T>& each : folded) each = splat(identity);
      for_each_tap(g, at, [&](int64_t index, int64_t) PROA_INLINE_LAMBDA {
        PROA_UNROLL for (int i = 0; i < kCount; ++i) folded[i] =
            combine(lanes.load(input + index + i * at.step + c), folded[i]);
      });
      PROA_UNROLL for (int i = 0; i < kCount; ++i)
          lanes.store(finish(folded[i]), output + at.output + i * g.channels + c);
    });
  });
}

template <class T>
void max_pool_of(const Geometry& g, const Band& band, T lowest) {
  const auto greatest = [](VecOf<T> a, VecOf<T> b) PROA_INLINE_LAMBDA {
    if constexpr (std::is_same_v<T, float>) {
      return maximum(a, b);
    } else {
      return hn::Max(a, b);
    }
  };
  pool(g, band, lowest, greatest, [](const Windows&) { return [](VecOf<T> best) { return best; }; });
}

// The taps that fall inside the input or its padding.
int64_t padded_taps(const Axis& axis, int64_t output) {
  const int64_t room = axis.before + axis.input + axis.after - output * axis.stride;
  return room >= axis.span() ? axis.size : divide_up(room, axis.dilation);
}

// The input index that reaches `output` through `tap` of a transposed convolution, or -1.
int64_t source_of(const Axis& axis, int64_t output, int64_t tap) {
  const int64_t scaled = output + axis.before - tap * axis.dilation;
  return scaled >= 0 && scaled % axis.stride == 0 && scaled / axis.stride < axis.input ? scaled / axis.stride : -1;
}

// Adds one row of taps, each `width` channels, of every pixel of an input row.
HWY_INLINE void add_taps(const Geometry& g, const float* taps, int64_t pixel_stride, int64_t width, float* line) {
  for (int64_t across = 0; across < g.x.size; ++across, taps += width) {
    const int64_t shift = across * g.x.dilation - g.x.before;
    const int64_t end = lesser(divide_up(greater(g.x.output - shift, 0), g.x.stride), g.x.input);
    for (int64_t x = divide_up(greater(-shift, 0), g.x.stride); x < end; ++x) {
      float* sums = line + (x * g.x.stride + shift) * g.out_channels;
      const float* addends = taps + x * pixel_stride;
      int64_t c = 0;
      for (; c + kLanes <= width; c += kLanes) store(load(sums + c) + load(addends + c), sums + c);
      // Masked stores to neighbouring pixels would stall the loads that follow them.
      for (; c < width; ++c) sums[c] += addends[c];
    }
  }
}

}  // namespace

void depthwise(const Geometry& geometry, const Band& band, const float* weights, const Finish& finish) {
  for (const auto attempt :
       {try_sliding<3, 1>, try_sliding<3, 2>, try_sliding<5, 1>, try_sliding<5, 2>, try_sliding<7, 1>}) {
    if (attempt(geometry, band, weights, finish)) return;
  }
  depthwise_any(geometry, band, weights, finish);
}

void max_pool(const Geometry& geometry, const Band& band, DType dtype) {
  if (dtype == DType::f32) max_pool_of<float>(geometry, band, -INFINITY);
  if (dtype == DType::i8) max_pool_of<int8_t>(geometry, band, INT8_MIN);
  if (dtype == DType::u8) max_pool_of<uint8_t>(geometry, band, 0);
}

void sum_pool(const Geometry& g, const Band& band, bool averages, bool counts_padding) {
  const auto conclude = [&](const Windows& at) {
    const int64_t taps = counts_padding ? padded_taps(g.y, at.y) * padded_taps(g.x, at.x)
                                        : greater(at.down.end - at.down.begin, 0) * (at.across.end - at.across.begin);
    return
        [divisor = averages ? static_cast<float>(greater(taps, 1)) : 1.0F](Floats sum) { return sum / splat(divisor); };
  };
  pool(g, band, 0.0F, [](Floats a, Floats b) { return a + b; }, conclude);
}

void gather_taps(const Geometry& geometry, const Band& band, int64_t groups, const Finish& finish) {
  const Geometry g = geometry;
  const int64_t channels = g.out_channels;
  const int64_t width = channels / groups;
  const int64_t pixel_stride = g.y.size * g.x.size * channels;
  const Finisher finisher(finish);
  for (int64_t y = band.first; y < band.last; ++y) {
    const int64_t start = (y - band.first) * g.x.output;
    auto* output = reinterpret_cast<float*>(band.output);
    float* line = output + start * channels;
    copy({g.x.output, channels, 0, 1, channels, 1}, finish.bias, line, sizeof(float));
    for (int64_t down = 0; down < g.y.size; ++down) {
      const int64_t row = source_of(g.y, y, down);
      if (row < 0) continue;
      const float* taps =
          reinterpret_cast<const float*>(band.input) + (row - band.input_row) * g.x.input * pixel_stride;
      for (int64_t group = 0; group < groups; ++group) {
        add_taps(g, taps + (group * g.y.size + down) * g.x.size * width, pixel_stride, width, line + group * width);
      }
    }
    for_each_vector(start * channels, (start + g.x.output) * channels, [&](int64_t index, const auto& lanes) {
      finisher.store(lanes.load(output + index), output, index, lanes);
    });
    finisher.finish_rows(output, {start, start + g.x.output}, {0, channels}, channels);
  }
}

}  // namespace proa::cpu::PROA_ISA
