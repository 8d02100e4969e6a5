#pragma once

#include <string_view>

namespace proa::gpu {

// The words of gpu_common/dialect.h in CUDA C++.
//
// Parameters are not __restrict__: the compiler would then be free to load them before AWAIT_INPUTS.
// An independent kernel runs beside the one before it, and waits for that only at its end, for the next one's sake.
// A buffer whose bit is set in HALF_OPERANDS holds float16, and opens as an object that reads or writes it as floats.
inline constexpr std::string_view kCudaDialect = R"(
typedef long long i64;
typedef unsigned long long u64;
#ifndef HALF_OPERANDS
#define HALF_OPERANDS 0ull
#endif
#define KERNEL extern "C" __global__ __launch_bounds__(THREADS, RESIDENT_BLOCKS)
#define FUNCTION __device__ __forceinline__
#define SHARED __shared__
#define UNROLLED _Pragma("unroll")
#define BUFFER(type, name) type* const name##_start
#define LAST_PARAMETERS , int* const overflow
#define OPEN(type, name, index) auto name = open<(index < 64 && (HALF_OPERANDS >> index % 64 & 1))>(name##_start, overflow);
#define READ(values, name, at) read_lanes(values, name + (at), true)
#define READ_OR_ZERO(values, name, at) read_lanes(values, name + (at), (at) >= 0)
#define WRITE(name, at, values) write_lanes(name, at, values)
#define THREAD ((int)threadIdx.x)
#define BLOCK_X ((int)blockIdx.x)
#define SYNC() __syncthreads()
#define FLOAT_BITS(bits) __uint_as_float(bits)
#if __CUDA_ARCH__ >= 900
struct LateWait {
  bool waits;
  ~LateWait() { if (waits) asm volatile("griddepcontrol.wait;" ::: "memory"); }
};
#define AWAIT_INPUTS() \
  const LateWait late_wait = {IS_INDEPENDENT && (threadIdx.x | blockIdx.x | blockIdx.y | blockIdx.z) == 0}; \
  if (IS_INDEPENDENT) asm volatile("fence.acq_rel.gpu;" ::: "memory"); \
  else asm volatile("griddepcontrol.wait;" ::: "memory"); \
  asm volatile("griddepcontrol.launch_dependents;" ::: "memory")
#else
#define AWAIT_INPUTS()
#endif
#define PREFETCH(name, bytes) \
  for (int at = (BLOCK_X * THREADS + THREAD) * 128; at < bytes; at += gridDim.x * THREADS * 128) \
    asm volatile("prefetch.global.L2 [%0];" :: "l"((const char*)name + at));
#define ALL_REDUCE(combine, x) { \
  for (int apart = 16; apart > 0; apart /= 2) x = combine(x, __shfl_xor_sync(~0u, x, apart)); \
  if (THREADS > 32) { \
    if (THREAD % 32 == 0) partial[THREAD / 32] = x; \
    SYNC(); \
    x = partial[0]; \
    for (int warp = 1; warp < THREADS / 32; ++warp) x = combine(x, partial[warp]); \
    SYNC(); \
  } }

FUNCTION float from_half(unsigned short bits) {
  float x;
  asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
  return x;
}
// Only kernels for compute capability 8.0 and up call it.
FUNCTION unsigned to_halves(float first, float second) {
  unsigned word;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(second), "f"(first));
  return word;
}

struct HalfReader {
  const unsigned short* start;
  FUNCTION float operator[](int at) const { return from_half(start[at]); }
  FUNCTION HalfReader operator+(int at) const { return {start + at}; }
};
struct HalfWriter {
  unsigned short* start;
  int* overflow;
  bool fits = true;
  FUNCTION ~HalfWriter() { if (!fits) *overflow = 1; }
  FUNCTION unsigned narrowed(float first, float second) {
    fits &= (fabs(first) <= 65504.0f) & (fabs(second) <= 65504.0f);
    return to_halves(first, second);
  }
  struct Element {
    HalfWriter& of;
    int at;
    FUNCTION void operator=(float x) { of.start[at] = of.narrowed(x, x); }
  };
  FUNCTION Element operator[](int at) { return {*this, at}; }
};
template <bool kHalves, class T> FUNCTION auto open(const T* start, int*) {
  if constexpr (kHalves) return HalfReader{(const unsigned short*)start};
  else return start;
}
template <bool kHalves, class T> FUNCTION auto open(T* start, int* overflow) {
  if constexpr (kHalves) return HalfWriter{(unsigned short*)start, overflow};
  else return start;
}
template <class T> constexpr bool kIsHalfReader = false;
template <> constexpr bool kIsHalfReader<HalfReader> = true;
template <class T> constexpr bool kIsHalfWriter = false;
template <> constexpr bool kIsHalfWriter<HalfWriter> = true;
FUNCTION const void* address_of(const float* x) { return x; }
FUNCTION const void* address_of(HalfReader x) { return x.start; }

// Moves `count` words in as few accesses as can be.
template <int count> FUNCTION void load_words(unsigned* to, const void* from) {
  UNROLLED for (int i = 0; i < count; i += 4) {
    if constexpr (count >= 4) { const uint4 v = ((const uint4*)from)[i / 4]; to[i] = v.x, to[i + 1] = v.y, to[i + 2] = v.z, to[i + 3] = v.w; }
    if constexpr (count == 2) { const uint2 v = *(const uint2*)from; to[0] = v.x, to[1] = v.y; }
    if constexpr (count == 1) to[0] = *(const unsigned*)from;
  }
}
template <int count> FUNCTION void store_words(void* to, const unsigned* from) {
  UNROLLED for (int i = 0; i < count; i += 4) {
    if constexpr (count >= 4) ((uint4*)to)[i / 4] = make_uint4(from[i], from[i + 1], from[i + 2], from[i + 3]);
    if constexpr (count == 2) *(uint2*)to = make_uint2(from[0], from[1]);
    if constexpr (count == 1) *(unsigned*)to = from[0];
  }
}
// Only the load is conditional, so that the next one need not wait for it.
template <int count, class Reader> FUNCTION void read_lanes(float (&values)[count], Reader x, bool is_inside) {
  constexpr int per_word = kIsHalfReader<Reader> ? 2 : 1;
  unsigned words[(count + per_word - 1) / per_word] = {};
  if constexpr (count < per_word) words[0] = is_inside ? *(const unsigned short*)address_of(x) : 0;
  else if (is_inside) load_words<count / per_word>(words, address_of(x));
  UNROLLED for (int i = 0; i < count; ++i) values[i] = per_word == 2 ? from_half(words[i / 2] >> i % 2 * 16) : __uint_as_float(words[i / per_word]);
}
template <int count> FUNCTION void write_lanes(float* y, int at, const float (&values)[count]) {
  unsigned words[count];
  UNROLLED for (int i = 0; i < count; ++i) words[i] = __float_as_uint(values[i]);
  store_words<count>(y + at, words);
}
template <int count> FUNCTION void write_lanes(HalfWriter& y, int at, const float (&values)[count]) {
  if constexpr (count == 1) {
    y[at] = values[0];
  } else {
    unsigned words[count / 2];
    UNROLLED for (int i = 0; i < count; i += 2) words[i / 2] = y.narrowed(values[i], values[i + 1]);
    store_words<count / 2>(y.start + at, words);
  }
}

// Beside float16 operands, an error of 3e-5 is nothing.
#define LOG2_E 1.44269504f
FUNCTION float quick_exp2(float x) { asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x)); return x; }
FUNCTION float quick_reciprocal(float x) { asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x)); return x; }
#if HALF_OPERANDS
#define HAS_ACTIVATIONS
FUNCTION float sigmoid(float x) { return quick_reciprocal(1.0f + quick_exp2(-LOG2_E * x)); }
FUNCTION float gelu(float x) {
  const float square = fmin(x * x, 49.0f);
  const float slope = fma(square, fma(square, LOG2_E * 7.0303424e-4f, -LOG2_E * 0.074011298f), -LOG2_E * 1.5950158f);
  return x * quick_reciprocal(1.0f + quick_exp2(x * slope));
}
#endif
)";

}  // namespace proa::gpu
