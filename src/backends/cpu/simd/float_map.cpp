// Elementwise operations on runs of elements.

#include <utility>

#include "backends/cpu/simd/dot.h"
#include "backends/cpu/simd/float_kernels.h"
#include "backends/cpu/simd/math.h"
#include "core/convert.h"

namespace proa::cpu::PROA_ISA {
namespace {

// Calls `use` with the vector form of a one-operand function, if it has one.
template <class Use>
HWY_INLINE bool with_unary(const Map& map, const Use& use) {
  const float alpha = map.alpha;
  const float beta = map.beta;
  const auto gate = [](Floats x, float slope, float offset) {
    return clamped(hn::MulAdd(x, splat(slope), splat(offset)), 0, 1);
  };
  switch (map.op) {
    case MapOp::abs: return use([](Floats x) { return hn::Abs(x); });
    case MapOp::neg: return use([](Floats x) { return hn::Neg(x); });
    case MapOp::floor: return use([](Floats x) { return hn::Floor(x); });
    case MapOp::ceil: return use([](Floats x) { return hn::Ceil(x); });
    case MapOp::round_even: return use([](Floats x) { return hn::Round(x); });
    case MapOp::round_away: return use([](Floats x) { return round_away(x); });
    case MapOp::sqrt: return use([](Floats x) { return hn::Sqrt(x); });
    case MapOp::rsqrt: return use([](Floats x) { return splat(1.0F) / hn::Sqrt(x); });
    case MapOp::reciprocal: return use([](Floats x) { return splat(1.0F) / x; });
    case MapOp::exp: return use([](Floats x) { return exp(x); });
    case MapOp::log: return use([](Floats x) { return log(x); });
    case MapOp::tanh: return use([](Floats x) { return tanh(x); });
    case MapOp::erf: return use([](Floats x) { return erf(x); });
    case MapOp::sigmoid: return use([](Floats x) { return sigmoid(x); });
    case MapOp::silu: return use([](Floats x) { return x / plus_exp<-1>(1, x); });
    case MapOp::gelu: return use([](Floats x) { return gelu(x); });
    case MapOp::gelu_tanh: return use([](Floats x) { return gelu_tanh(x); });
    case MapOp::elu:
      return use([=](Floats x) { return hn::IfThenElse(x < splat(0.0F), splat(alpha) * SplitExp(x).plus(-1), x); });
    case MapOp::clamp: return use([=](Floats x) { return clamped(x, alpha, beta); });
    case MapOp::hard_sigmoid: return use([=](Floats x) { return gate(x, alpha, beta); });
    case MapOp::hard_swish: return use([=](Floats x) { return x * gate(x, 1.0F / 6, 0.5F); });
    default: return false;
  }
}

HWY_INLINE Floats prelu(Floats x, Floats slope) { return hn::IfThenElse(x < splat(0.0F), x * slope, x); }

// What has no vector form takes the operator's own meaning.
void float_function(const Map& map, const void* const* operands, void* result, int64_t count) {
  const auto* x = static_cast<const float*>(operands[0]);
  auto* out = static_cast<float*>(result);
  if (apply_unary(map, x, out, 1, count, 0)) return;
  const auto* y = static_cast<const float*>(operands[arity(map.op) - 1]);
  for (int64_t i = 0; i < count; ++i) out[i] = static_cast<float>(map.apply(x[i], y[i]));
}

template <auto kOperation>
void float_pairs(const Map&, const void* const* operands, void* result, int64_t count) {
  const auto* a = static_cast<const float*>(operands[0]);
  const auto* b = static_cast<const float*>(operands[1]);
  for_each_vector(0, count, [&](int64_t i, const auto& lanes) {
    lanes.store(kOperation(lanes.load(a + i), lanes.load(b + i)), static_cast<float*>(result) + i);
  });
}

// For loops that the compiler turns into vector code well enough.
template <auto kOperation, class Result, class... Operands>
void elements(const Map&, const void* const* operands, void* result, int64_t count) {
  [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
    [count](Result* HWY_RESTRICT out, const Operands*... in) {
      for (int64_t i = 0; i < count; ++i) out[i] = static_cast<Result>(kOperation(in[i]...));
    }(static_cast<Result*>(result), static_cast<const Operands*>(operands[kIndex])...);
  }(std::index_sequence_for<Operands...>());
}

template <class Q>
using Narrow = hn::Rebind<Q, Tag<float>>;

template <class Q>
HWY_INLINE Ints widened(const Q* from) {
  return hn::PromoteTo(kInts, hn::LoadU(Narrow<Q>(), from));
}

// Runs `whole_vector(x, scale, zero point, result)` over the operands, the last few elements through padded copies.
template <class X, class Q, class Result, class Function>
HWY_INLINE void for_quantized(const void* const* operands, void* result, int64_t count, const Function& whole_vector) {
  const auto* x = static_cast<const X*>(operands[0]);
  const auto* scale = static_cast<const float*>(operands[1]);
  const auto* zero = static_cast<const Q*>(operands[2]);
  auto* out = static_cast<Result*>(result);
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) whole_vector(x + i, load(scale + i), widened(zero + i), out + i);
  if (i == count) return;
  X x_tail[Front<X>::kAll];
  Q zero_tail[Front<Q>::kAll];
  Result out_tail[Front<Result>::kAll] = {};
  store(Front<X>(count - i).load(x + i), x_tail);
  store(Front<Q>(count - i).load(zero + i), zero_tail);
  whole_vector(x_tail, Front<float>(count - i).load(scale + i), widened(zero_tail), out_tail);
  Front<Result>(count - i).store(load(out_tail), out + i);
}

template <class Q, bool kTiesAway>
void quantize(const Map&, const void* const* operands, void* result, int64_t count) {
  for_quantized<float, Q, Q>(operands, result, count, [](const float* x, Floats scale, Ints zero, Q* out) {
    // Past any 16-bit level, whatever the zero point. Narrowing saturates.
    constexpr float kBeyond = 0x1p17F;
    const Floats steps = load(x) / scale;
    const Floats limited = hn::IfThenZeroElse(hn::IsNaN(steps), clamped(steps, -kBeyond, kBeyond));
    const Ints level = round_small(kTiesAway ? round_away(limited) : limited) + zero;
    hn::StoreU(hn::DemoteTo(Narrow<Q>(), level), Narrow<Q>(), out);
  });
}

template <class Q>
void dequantize(const Map&, const void* const* operands, void* result, int64_t count) {
  for_quantized<Q, Q, float>(operands, result, count, [](const Q* q, Floats scale, Ints zero, float* out) {
    store(hn::ConvertTo(kFloats, widened(q) - zero) * scale, out);
  });
}

// Bools are handled as bytes, any of which but 0 is true.
using Flag = uint8_t;

template <class Visit>
MapFunction with_type(DType dtype, const Visit& visit) {
  switch (dtype) {
    case DType::f32: return visit.template operator()<float>();
    case DType::i8: return visit.template operator()<int8_t>();
    case DType::u8: return visit.template operator()<uint8_t>();
    case DType::i16: return visit.template operator()<int16_t>();
    case DType::i32: return visit.template operator()<int32_t>();
    case DType::i64: return visit.template operator()<int64_t>();
    case DType::u64: return visit.template operator()<uint64_t>();
    default: return nullptr;
  }
}

template <class To, class From>
void cast_half(const Map&, const void* const* operands, void* result, int64_t count) {
  const auto* from = static_cast<const From*>(operands[0]);
  auto* to = static_cast<To*>(result);
  int64_t i = 0;
  // Without instructions for it, Highway gets infinities wrong.
  for (constexpr Narrow<hwy::float16_t> kHalves; kVectorBytes > 16 && i + kLanes <= count; i += kLanes) {
    if constexpr (std::is_same_v<To, float>) {
      store(hn::PromoteTo(kFloats, hn::LoadU(kHalves, reinterpret_cast<const hwy::float16_t*>(from + i))), to + i);
    } else {
      hn::StoreU(hn::DemoteTo(kHalves, load(from + i)), kHalves, reinterpret_cast<hwy::float16_t*>(to + i));
    }
  }
  for (; i < count; ++i) to[i] = convert<To>(from[i]);
}

MapFunction find_cast(DType from, DType to) {
  if (from == DType::f16 && to == DType::f32) return cast_half<float, Float16>;
  if (from == DType::f32 && to == DType::f16) return cast_half<Float16, float>;
  if (from == DType::bf16 && to == DType::f32) return elements<convert<float, BFloat16>, float, BFloat16>;
  if (from == DType::f32 && to == DType::bf16) return elements<convert<BFloat16, float>, BFloat16, float>;
  if (from == DType::boolean)
    return with_type(to, []<class To>() { return elements<[](Flag x) { return x != 0; }, To, Flag>; });
  return with_type(from, [&]<class From>() -> MapFunction {
    if (to == DType::boolean) return elements<convert<bool, From>, Flag, From>;
    return with_type(to, []<class To>() { return elements<convert<To, From>, To, From>; });
  });
}

template <class T>
MapFunction find_comparison(MapOp op) {
  switch (op) {
    case MapOp::equal: return elements<[](T a, T b) { return a == b; }, Flag, T, T>;
    case MapOp::less: return elements<[](T a, T b) { return a < b; }, Flag, T, T>;
    case MapOp::less_equal: return elements<[](T a, T b) { return a <= b; }, Flag, T, T>;
    default: return nullptr;
  }
}

template <class T>
void modulo(const Map&, const void* const* operands, void* result, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    const T divisor = static_cast<const T*>(operands[1])[i];
    if (divisor == 0) fail(Status::invalid_argument, "an integer is divided by zero");
    const T rest = divisor == -1 ? 0 : static_cast<const T*>(operands[0])[i] % divisor;
    static_cast<T*>(result)[i] = rest != 0 && (rest < 0) != (divisor < 0) ? rest + divisor : rest;
  }
}

template <class T>
MapFunction find_integer(MapOp op) {
  using Wrapping = std::make_unsigned_t<T>;
  switch (op) {
    case MapOp::add: return elements<[](Wrapping a, Wrapping b) { return a + b; }, Wrapping, Wrapping, Wrapping>;
    case MapOp::sub: return elements<[](Wrapping a, Wrapping b) { return a - b; }, Wrapping, Wrapping, Wrapping>;
    case MapOp::mul: return elements<[](Wrapping a, Wrapping b) { return (a + 0U) * b; }, Wrapping, Wrapping, Wrapping>;
    case MapOp::min: return elements<[](T a, T b) { return a < b ? a : b; }, T, T, T>;
    case MapOp::max: return elements<[](T a, T b) { return a < b ? b : a; }, T, T, T>;
    default: break;
  }
  if constexpr (sizeof(T) <= 2) {
    if (op == MapOp::dequantize) return dequantize<T>;
  } else {
    if (op == MapOp::bit_xor) return elements<[](T a, T b) { return a ^ b; }, T, T, T>;
    if constexpr (std::is_signed_v<T>) {
      if (op == MapOp::mod) return modulo<T>;
    } else {
      if (op == MapOp::shift_right) return elements<[](T a, T b) { return b >= 64 ? 0 : (a >> b); }, T, T, T>;
    }
  }
  return find_comparison<T>(op);
}

MapFunction find_logical(MapOp op) {
  switch (op) {
    case MapOp::bit_not: return elements<[](Flag a) { return a == 0; }, Flag, Flag>;
    case MapOp::bit_and: return elements<[](Flag a, Flag b) { return a != 0 && b != 0; }, Flag, Flag, Flag>;
    case MapOp::bit_or: return elements<[](Flag a, Flag b) { return (a | b) != 0; }, Flag, Flag, Flag>;
    default: return nullptr;
  }
}

MapFunction find_float(MapOp op, DType result) {
  switch (op) {
    case MapOp::add: return float_pairs<[](Floats a, Floats b) { return a + b; }>;
    case MapOp::sub: return float_pairs<[](Floats a, Floats b) { return a - b; }>;
    case MapOp::mul: return float_pairs<[](Floats a, Floats b) { return a * b; }>;
    case MapOp::div: return float_pairs<[](Floats a, Floats b) { return a / b; }>;
    case MapOp::min: return float_pairs<minimum>;
    case MapOp::max: return float_pairs<maximum>;
    case MapOp::prelu: return float_pairs<prelu>;
    case MapOp::is_nan: return elements<[](float x) { return __builtin_isnan(x) != 0; }, Flag, float>;
    case MapOp::quantize:
    case MapOp::quantize_away:
      return with_type(result, [&]<class Q>() -> MapFunction {
        if constexpr (sizeof(Q) <= 2) return op == MapOp::quantize ? quantize<Q, false> : quantize<Q, true>;
        return nullptr;
      });
    default: return is_float_function(op) ? float_function : find_comparison<float>(op);
  }
}

}  // namespace

bool apply_unary(const Map& map, const float* input, float* output, int64_t rows, int64_t columns, int64_t stride) {
  if (stride == columns) columns *= std::exchange(rows, 1);
  return with_unary(map, [&](const auto& function) PROA_INLINE_LAMBDA {
    for (int64_t row = 0; row < rows; ++row) {
      for_each_vector(row * stride, row * stride + columns, [&](int64_t i, const auto& lanes) PROA_INLINE_LAMBDA {
        lanes.store(function(lanes.load(input + i)), output + i);
      });
    }
    return true;
  });
}

void Finisher::do_rest(const Finish& finish, float* output, Range rows, Range columns, int64_t stride) {
  const bool is_prelu = finish.activation.op == MapOp::prelu;
  if (!is_prelu) {
    float* corner = output + rows.begin * stride + columns.begin;
    apply_unary(finish.activation, corner, corner, rows.end - rows.begin, columns.end - columns.begin, stride);
  }
  const float* residual = finish.residual_last ? finish.residual : nullptr;
  for (int64_t row = rows.begin; row < rows.end && (is_prelu || residual != nullptr); ++row) {
    for_each_vector(columns.begin, columns.end, [&](int64_t c, const auto& lanes) {
      Floats value = lanes.load(output + row * stride + c);
      if (is_prelu) value = prelu(value, load(finish.slopes + c));
      if (residual != nullptr) value += lanes.load(residual + row * stride + c);
      lanes.store(value, output + row * stride + c);
    });
  }
}

MapFunction find_map(MapOp op, DType operand, DType result) {
  if (op == MapOp::cast) return find_cast(operand, result);
  if (op == MapOp::select) {
    return with_type(result == DType::boolean ? DType::u8 : result, []<class T>() {
      return elements<[](Flag pick, T a, T b) { return pick != 0 ? a : b; }, T, Flag, T, T>;
    });
  }
  if (op == MapOp::dequantize && result != DType::f32) return nullptr;
  if (operand == DType::boolean) return find_logical(op);
  return with_type(operand, [&]<class T>() {
    if constexpr (std::is_same_v<T, float>) {
      return find_float(op, result);
    } else {
      return find_integer<T>(op);
    }
  });
}

}  // namespace proa::cpu::PROA_ISA
