// Operations along one axis: reductions, softmax and norms. Each is written once, over a Line.

#include "backends/cpu/simd/float_kernels.h"
#include "backends/cpu/simd/math.h"

namespace proa::cpu::PROA_ISA {
namespace {

constexpr auto kAdd = [](Floats a, Floats b) { return a + b; };
constexpr auto kMultiply = [](Floats a, Floats b) { return a * b; };
constexpr auto kMaximum = [](Floats a, Floats b) { return maximum(a, b); };
constexpr auto kMinimum = [](Floats a, Floats b) { return minimum(a, b); };
// For when a NaN will show in a later sum anyway.
constexpr auto kAnyMaximum = [](Floats a, Floats b) { return hn::Max(a, b); };

// Combines term(0) to term(count - 1). Four chains hide the latency, and blocks keep long sums accurate.
template <class Combine, class Term>
HWY_INLINE Floats fold_terms(int64_t count, float identity, const Combine& combine, const Term& term) {
  constexpr int64_t kBlock = 512;
  Floats total = splat(identity);
  int64_t i = 0;
  while (i + 4 <= count) {
    Floats chains[4] = {term(i), term(i + 1), term(i + 2), term(i + 3)};
    const int64_t end = lesser(i + kBlock, count);
    for (i += 4; i + 4 <= end; i += 4) {
      PROA_UNROLL for (int k = 0; k < 4; ++k) chains[k] = combine(chains[k], term(i + k));
    }
    total = combine(total, combine(combine(chains[0], chains[1]), combine(chains[2], chains[3])));
  }
  for (; i < count; ++i) total = combine(total, term(i));
  return total;
}

// Contiguous elements. A fold gives the same value in every lane.
struct Row {
  int64_t start;
  int64_t length;
  int64_t index;

  template <class Combine, class Term>
  HWY_INLINE Floats fold(float identity, const Combine& combine, const Term& term) const {
    const int64_t whole = length / kLanes;
    Floats total = fold_terms(whole, identity, combine,
                              [&](int64_t i) PROA_INLINE_LAMBDA { return term(start + i * kLanes, Whole<float>()); });
    if (length % kLanes != 0) {
      const Front<float> tail(length % kLanes);
      total = combine(total, tail.or_else(term(start + whole * kLanes, tail), splat(identity)));
    }
    PROA_UNROLL for (int round = 1; round < kLanes; round *= 2) {
      total = combine(hn::ConcatEven(kFloats, total, total), hn::ConcatOdd(kFloats, total, total));
    }
    return total;
  }
  // visit(index, lanes, index along the contiguous axis)
  template <class Visit>
  HWY_INLINE void each(const Visit& visit) const {
    for_each_vector(0, length, [&](int64_t i, const auto& lanes) PROA_INLINE_LAMBDA { visit(start + i, lanes, i); });
  }
  HWY_INLINE void store_result(Floats value, float* results) const { results[index] = hn::GetLane(value); }
};

// A vector's worth of neighbouring columns, each folded on its own.
struct ColumnGroup {
  int64_t start;
  int64_t length;
  int64_t stride;
  Front<float> lanes;

  template <class Combine, class Term>
  HWY_INLINE Floats fold(float identity, const Combine& combine, const Term& term) const {
    return fold_terms(length, identity, combine,
                      [&](int64_t i) PROA_INLINE_LAMBDA { return term(start + i * stride, lanes); });
  }
  template <class Visit>
  HWY_INLINE void each(const Visit& visit) const {
    for (int64_t i = 0; i < length; ++i) visit(start + i * stride, lanes, start);
  }
  HWY_INLINE void store_result(Floats value, float* results) const { lanes.store(value, results + start); }
};

template <class Visit>
HWY_INLINE void for_each_line(const Columns columns, const Visit& visit) {
  if (columns.width == 0) {
    for (int64_t row = 0; row < columns.stride; ++row) visit(Row{row * columns.length, columns.length, row});
    return;
  }
  for (int64_t start = 0; start < columns.width; start += kLanes) {
    visit(ColumnGroup{start, columns.length, columns.stride, Front<float>(lesser(columns.width - start, kLanes))});
  }
}

HWY_INLINE auto reading(const float* data) {
  return [data](int64_t i, const auto& lanes) PROA_INLINE_LAMBDA { return lanes.load(data + i); };
}

template <class Combine>
void reduce_with(const Columns& columns, float identity, const Combine& combine, float divisor = 1) {
  for_each_line(columns, [&](const auto& line) {
    line.store_result(line.fold(identity, combine, reading(columns.input)) / splat(divisor), columns.output);
  });
}

template <class Line, class Logit>
HWY_INLINE void softmax_of(const Line& line, const Logit& logit, float* output) {
  const Floats highest = line.fold(-INFINITY, kAnyMaximum, logit);
  const Floats total = line.fold(0, kAdd, [&](int64_t i, const auto& lanes) PROA_INLINE_LAMBDA {
    const Floats weight = exp(logit(i, lanes) - highest);
    lanes.store(weight, output + i);
    return weight;
  });
  const Floats factor = splat(1.0F) / total;
  line.each([&](int64_t i, const auto& lanes, int64_t)
                PROA_INLINE_LAMBDA { lanes.store(lanes.load(output + i) * factor, output + i); });
}

template <class Line>
HWY_INLINE void log_softmax_of(const Line& line, const float* input, float* output) {
  const Floats highest = line.fold(-INFINITY, kAnyMaximum, reading(input));
  const auto shifted = [&](int64_t i, const auto& lanes) PROA_INLINE_LAMBDA { return lanes.load(input + i) - highest; };
  // The highest elements are counted apart: beside their 1, the rest of a confident row would be rounded away.
  const Floats ties = line.fold(0, kAdd, [&](int64_t i, const auto& lanes) PROA_INLINE_LAMBDA {
    return hn::IfThenElseZero(shifted(i, lanes) == splat(0.0F), splat(1.0F));
  });
  const Floats rest = line.fold(0, kAdd, [&](int64_t i, const auto& lanes) PROA_INLINE_LAMBDA {
    return hn::IfThenZeroElse(shifted(i, lanes) == splat(0.0F), exp(shifted(i, lanes)));
  });
  const Floats offset = log1p(ties - splat(1.0F) + rest);
  line.each([&](int64_t i, const auto& lanes, int64_t)
                PROA_INLINE_LAMBDA { lanes.store(shifted(i, lanes) - offset, output + i); });
}

}  // namespace

void reduce(const Columns& columns, Reduction kind) {
  switch (kind) {
    case Reduction::sum:
    case Reduction::mean:
      reduce_with(columns, 0, kAdd, kind == Reduction::sum ? 1 : static_cast<float>(columns.length));
      break;
    case Reduction::product: reduce_with(columns, 1, kMultiply); break;
    case Reduction::min: reduce_with(columns, INFINITY, kMinimum); break;
    case Reduction::max: reduce_with(columns, -INFINITY, kMaximum); break;
  }
}

void softmax(const Columns& columns, bool log) {
  const float* input = columns.input;
  float* output = columns.output;
  if (log) {
    for_each_line(columns, [=](const auto& line) { log_softmax_of(line, input, output); });
  } else {
    for_each_line(columns, [=](const auto& line) { softmax_of(line, reading(input), output); });
  }
}

void attention_weights(float* scores, int64_t rows, int64_t length, float scale, const float* mask,
                       int64_t mask_stride) {
  for (int64_t row = 0; row < rows; ++row, scores += length) {
    // Scaling first, and apart, keeps both passes of the softmax on the same rounded logits.
    for_each_vector(0, length, [&](int64_t i, const auto& lanes) {
      const Floats offset = mask != nullptr ? lanes.load(mask + row * mask_stride + i) : splat(0.0F);
      lanes.store(hn::MulAdd(lanes.load(scores + i), splat(scale), offset), scores + i);
    });
  }
  scores -= rows * length;
  softmax({scores, scores, length, 0, rows}, false);
}

void score_keys(const LoneQuery& given, float* scores) {
  const LoneQuery work = given;
  for (int64_t key = 0; key < work.count; ++key) {
    const float* row = work.keys + key * work.key_stride;
    const Row line = {0, work.key_size, key};
    line.store_result(line.fold(0, kAdd,
                                [&](int64_t i, const auto& lanes)
                                    PROA_INLINE_LAMBDA { return lanes.load(work.query + i) * lanes.load(row + i); }),
                      scores);
  }
}

void mix_values(const LoneQuery& given, const float* weights, float* output) {
  const LoneQuery work = given;
  for_each_vector(0, work.value_size, [&](int64_t i, const auto& lanes) PROA_INLINE_LAMBDA {
    const auto term = [&](int64_t key) PROA_INLINE_LAMBDA {
      return splat(weights[key]) * lanes.load(work.values + key * work.value_stride + i);
    };
    lanes.store(fold_terms(work.count, 0, kAdd, term), output + i);
  });
}

void norm(const Columns& columns, const NormParameters& given) {
  const NormParameters parameters = given;
  const float* input = columns.input;
  float* output = columns.output;
  const Floats share = splat(1 / static_cast<float>(columns.length));
  for_each_line(columns, [=](const auto& line) {
    // The mean is found in two steps, since a large one loses the digits that matter when it is rounded to a float.
    Floats rough = splat(0.0F);
    Floats fine = splat(0.0F);
    if (parameters.centered) {
      rough = line.fold(0, kAdd, reading(input)) * share;
      fine = line.fold(0, kAdd, [&](int64_t i, const auto& lanes) PROA_INLINE_LAMBDA {
        return lanes.load(input + i) - rough;
      }) * share;
    }
    const auto deviation = [&](int64_t i, const auto& lanes)
                               PROA_INLINE_LAMBDA { return lanes.load(input + i) - rough - fine; };
    const auto squares_in = [&](Floats unit) PROA_INLINE_LAMBDA {
      return line.fold(0, kAdd, [&](int64_t i, const auto& lanes) PROA_INLINE_LAMBDA {
        const Floats value = deviation(i, lanes) * unit;
        return value * value;
      });
    };
    Floats unit = splat(1.0F);
    Floats squares = squares_in(unit);
    // Where the squares overflow, a smaller unit gives the same result.
    if (const auto overflows = squares == splat(__builtin_inff()); !hn::AllFalse(kFloats, overflows)) {
      unit = hn::IfThenElse(overflows, splat(0x1p-80F), unit);
      squares = squares_in(unit);
    }
    const Floats factor = splat(1.0F) / hn::Sqrt(hn::MulAdd(squares, share, splat(parameters.epsilon) * unit * unit));
    line.each([&](int64_t i, const auto& lanes, int64_t channel) PROA_INLINE_LAMBDA {
      Floats value = deviation(i, lanes) * unit * factor;
      if (parameters.scale != nullptr) value *= lanes.load(parameters.scale + channel);
      if (parameters.bias != nullptr) value += lanes.load(parameters.bias + channel);
      lanes.store(value, output + i);
    });
  });
}

}  // namespace proa::cpu::PROA_ISA
