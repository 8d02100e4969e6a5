#include <bit>

#include "backends/gpu_common/generators.h"
#include "ir/ops/attention.h"
#include "ir/ops/normalize.h"
#include "ir/ops/reduce.h"

// Kernels in which a block works on one row: the elements that differ only along some axes.
namespace proa::gpu {
namespace {

struct RowShape {
  Dim count;
  Dim length;

  int threads() const {
    if (!length.is_known()) return 128;
    return static_cast<int>(std::bit_ceil<uint64_t>(std::clamp<int64_t>(length.value() / 4, 32, 256)));
  }
};

// Defines x, LENGTH, AT(row, i), and EACH(i), which shares a row among the block.
RowShape define_rows(Draft& draft, std::span<const int> axes) {
  const Value* x = draft.node().inputs[0];
  const SymShape strides = dense_strides(x->shape());
  SymShape outer = x->shape();
  SymShape inner(x->rank(), 1);
  for (const int axis : axes) std::swap(outer[axis], inner[axis]);
  const std::string start = draft.offset("row", outer, strides);
  draft.define_input("x", x);
  draft.define("AT(row, i)", fmt::format("({} + {})", start, draft.offset("i", inner, strides)));
  draft.define_size("LENGTH", product(inner));
  draft.define("EACH(i)", "for (int i = THREAD; i < LENGTH; i += THREADS)");
  return {product(outer), product(inner)};
}

constexpr std::string_view kShortReduce = R"(
  float total = START;
  #pragma unroll
  for (int i = 0; i < LENGTH; ++i) total = COMBINE(total, x[AT(ELEMENT, i)]);
  total /= DIVISOR;
  FINISH(ELEMENT, total);
  y[ELEMENT] = total;
)";

constexpr std::string_view kReduce = R"(
  SHARED float partial[THREADS];
  AWAIT_INPUTS();
  float total = START;
  EACH(i) total = COMBINE(total, x[AT(BLOCK_X, i)]);
  ALL_REDUCE(COMBINE, total);
  total /= DIVISOR;
  FINISH(BLOCK_X, total);
  if (THREAD == 0) y[BLOCK_X] = total;
)";

constexpr std::string_view kSoftmax = R"(
  SHARED float partial[THREADS];
  AWAIT_INPUTS();
  float peak = -INF, sum = 0.0f;
  EACH(i) peak = greatest(peak, x[AT(BLOCK_X, i)]);
  ALL_REDUCE(greatest, peak);
  EACH(i) sum += exp(x[AT(BLOCK_X, i)] - peak);
  ALL_REDUCE(plus, sum);
  EACH(i) {
    const int at = AT(BLOCK_X, i);
    float result = LOG ? x[at] - peak - log(sum) : exp(x[at] - peak) / sum;
    FINISH(at, result);
    y[at] = result;
  }
)";

// Sums run over differences from the row's first element, which keeps a large mean from drowning the deviations. Where
// the squares overflow, a second attempt shrinks the row first.
constexpr std::string_view kNorm = R"(
  #define EACH_PIECE(round, at) \
    ROUNDS_UNROLLED for (int round = 0; round < (LENGTH + THREADS * LANES - 1) / (THREADS * LANES); ++round) \
      for (int i = (round * THREADS + THREAD) * LANES, at = AT(BLOCK_X, i); i < LENGTH; i = LENGTH)
  #define EACH_VALUE(round, at) if (!KEPT) READ(kept[0], x, at); EACH_LANE
  #define SLOT (KEPT ? round : 0)
  #define VALUE kept[SLOT][lane]
  #define FETCH_OTHERS(at) { READ_SCALES(at); FETCH(operands[SLOT], at); }
  SHARED float partial[THREADS];
  AWAIT_INPUTS();
  float kept[KEPT ? KEPT : 1][LANES], scales[KEPT ? KEPT : 1][LANES];
  struct { OPERANDS } operands[KEPT ? KEPT : 1];
  if (KEPT) EACH_PIECE(round, at) { READ(kept[SLOT], x, at); FETCH_OTHERS(at); }
  const float origin = CENTERED ? x[AT(BLOCK_X, 0)] : 0.0f;
  float mean = 0.0f, squares = 0.0f, shrink = 1.0f;
  if (CENTERED) {
    EACH_PIECE(round, at) { EACH_VALUE(round, at) mean += VALUE - origin; }
    ALL_REDUCE(plus, mean);
    mean /= LENGTH;
  }
  for (int attempt = 0; attempt == 0 || (attempt == 1 && squares == INF); ++attempt) {
    shrink = attempt == 0 ? 1.0f : 0x1p-80f;
    squares = 0.0f;
    EACH_PIECE(round, at) {
      EACH_VALUE(round, at) {
        const float deviation = (VALUE - origin - mean) * shrink;
        squares = fma(deviation, deviation, squares);
      }
    }
    ALL_REDUCE(plus, squares);
  }
  const float factor = rsqrt(squares / LENGTH + EPSILON * shrink * shrink);
  EACH_PIECE(round, at) {
    if (!KEPT) FETCH_OTHERS(at);
    EACH_VALUE(round, at) VALUE = (VALUE - origin - mean) * shrink * factor * scales[SLOT][lane];
    APPLY(operands[SLOT], kept[SLOT]);
    WRITE(y, at, kept[SLOT]);
  }
)";

// A block takes one query. Its threads score a stretch of keys, and then each adds up one element of the values.
constexpr std::string_view kAttention = R"(
  SHARED float partial[THREADS], weights[THREADS];
  const int head = BLOCK_X % HEADS, query = BLOCK_X / HEADS % QUERIES, batch = BLOCK_X / HEADS / QUERIES;
  AWAIT_INPUTS();
  float peak = -INF, sum = 0.0f, result = 0.0f;
  for (int first = 0; first < KEYS; first += THREADS) {
    const int key = first + THREAD;
    float score = -INF;
    if (key < KEYS) {
      score = 0.0f;
      for (int i = 0; i < KEY_SIZE; ++i) score = fma(Q(batch, head, query)[i], K(batch, head, key)[i], score);
      score = score * SCALE + MASK(batch, head, query, key);
    }
    float next_peak = greatest(peak, score);
    ALL_REDUCE(greatest, next_peak);
    const float base = next_peak == -INF ? 0.0f : next_peak;
    weights[THREAD] = exp(score - base);
    SYNC();
    sum *= exp(peak - base);
    result *= exp(peak - base);
    peak = next_peak;
    for (int i = 0; i < THREADS && first + i < KEYS && THREAD < VALUE_SIZE; ++i) {
      sum += weights[i];
      result = fma(weights[i], V(batch, head, first + i)[THREAD], result);
    }
    SYNC();
  }
  if (THREAD < VALUE_SIZE) y[BLOCK_X * VALUE_SIZE + THREAD] = KEYS > 0 && (sum > 0.0f || !ZEROES_NAN) ? result / sum : 0.0f;
)";

// The sum of `names` times `strides`.
std::string indexed(Draft& draft, std::span<const std::string_view> names, const SymShape& strides) {
  std::string sum = "0";
  for (size_t axis = 0; axis < names.size(); ++axis) {
    if (strides[axis] != 0) sum += fmt::format(" + ({}) * {}", names[axis], draft.size(strides[axis]));
  }
  return sum;
}

}  // namespace

bool generate_reduce(Draft& draft) {
  const auto* reduce = draft.node().op.as<Reduce>();
  if (reduce == nullptr || draft.output().dtype() != DType::f32) return false;
  constexpr std::array kStarts = {"0.0f", "0.0f", "1.0f", "INF", "-INF"};
  constexpr std::array kCombinations = {"plus", "plus", "times", "least", "greatest"};
  const RowShape rows = define_rows(draft, reduce->axes);
  draft.define("START", kStarts[static_cast<size_t>(reduce->kind)]);
  draft.define("COMBINE", kCombinations[static_cast<size_t>(reduce->kind)]);
  draft.define("DIVISOR", reduce->kind == Reduction::mean ? "LENGTH" : "1");
  define_epilogue(draft);
  if (less(rows.length, 65) == 1) {
    draft.launch_each("reduce", rows.count, kShortReduce);
  } else {
    draft.launch("reduce", rows.threads(), {rows.count, 1, 1}, kReduce);
  }
  return true;
}

bool generate_softmax(Draft& draft) {
  const auto* softmax = draft.node().op.as<Softmax>();
  if (softmax == nullptr || draft.output().dtype() != DType::f32) return false;
  const RowShape rows = define_rows(draft, {&softmax->axis, 1});
  draft.define("LOG", softmax->log ? "1" : "0");
  define_epilogue(draft);
  draft.launch("softmax", rows.threads(), {rows.count, 1, 1}, kSoftmax);
  return true;
}

bool generate_norm(Draft& draft) {
  const auto* norm = draft.node().op.as<Norm>();
  if (norm == nullptr || draft.output().dtype() != DType::f32) return false;
  const RowShape rows = define_rows(draft, norm->axes);
  const Value* scale = draft.node().input(1);
  draft.define("CENTERED", norm->centered ? "1" : "0");
  draft.define("EPSILON", literal(norm->epsilon));
  draft.define("READ_SCALES(at)",
               scale != nullptr ? read_lanes(draft, scale, "scales[SLOT]") : "EACH_LANE scales[SLOT][lane] = 1.0f");
  const bool takes_last_axis = std::ranges::count(norm->axes, draft.output().rank() - 1) > 0;
  const int lanes = takes_last_axis ? lanes_dividing(draft.output().dim(-1), 4) : 1;
  // A row that fits stays in registers, and where rows are many and short, one warp takes each without a barrier.
  constexpr int64_t kMostKept = 32;
  const int threads = less(rows.length, 32 * kMostKept + 1) == 1 && less(rows.count, 1024) == 0 ? 32 : rows.threads();
  const bool keeps = rows.length.is_known() && rows.length.value() <= threads * kMostKept;
  draft.define("KEPT", std::to_string(keeps ? divide_up(rows.length.value(), int64_t{threads} * lanes) : 0));
  draft.define("ROUNDS_UNROLLED", keeps ? "UNROLLED" : "");
  define_epilogue(draft, draft.node().input(2), lanes);
  draft.launch("norm", threads, {rows.count, 1, 1}, kNorm);
  return true;
}

bool define_attention(Draft& draft) {
  const auto* attention = draft.node().op.as<Attention>();
  if (attention == nullptr || draft.output().dtype() != DType::f32) return false;
  const Values& inputs = draft.node().inputs;
  const SymShape& result = draft.output().shape();
  const SymShape key_shape = attention->view(1, inputs[1]->shape()).shape;
  const Dim keys = key_shape[2];
  for (size_t index = 0; index < 3; ++index) {
    const Attention::View view = attention->view(index, inputs[index]->shape());
    const std::string row = indexed(draft, std::to_array<std::string_view>({"batch", "head", "token"}), view.strides);
    const std::string start = view.offset == 0 ? "0" : draft.size(view.offset);
    draft.define(fmt::format("{}(batch, head, token)", "QKV"[index]),
                 fmt::format("({} + ({} + {}))", draft.input(inputs[index]), start, row));
  }
  std::string added = "0.0f";
  if (const Value* mask = draft.node().input(3)) {
    added = indexed(draft, std::to_array<std::string_view>({"batch", "head", "query", "key"}),
                    broadcast_strides(mask->shape(), {result[0], result[2], result[1], keys}));
    added = fmt::format("{}[{}]", draft.input(mask), added);
  }
  draft.define("MASK(batch, head, query, key)", added);
  draft.define_size("QUERIES", result[1]);
  draft.define_size("KEYS", keys);
  draft.define_size("HEADS", result[2]);
  draft.define_size("KEY_SIZE", key_shape[3]);
  draft.define_size("VALUE_SIZE", result[3]);
  draft.define("SCALE", literal(attention->scale));
  draft.define("ZEROES_NAN", attention->zeroes_nan ? "1" : "0");
  return true;
}

bool generate_attention(Draft& draft) {
  if (!define_attention(draft)) return false;
  const SymShape& shape = draft.output().shape();
  if (less(shape[3], 257) != 1) return false;
  draft.launch("attention", less(shape[3], 65) == 1 ? 64 : 256, {shape[0] * shape[1] * shape[2], 1, 1}, kAttention);
  return true;
}

}  // namespace proa::gpu
