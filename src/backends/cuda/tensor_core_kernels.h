#pragma once

#include "backends/gpu_common/generators.h"

// float32 on tensor cores, which multiply only 11 bits of each operand. Each operand is split into a high and a low
// part, and three products (low * high, high * low, high * high) keep 21 bits at any scale. Tensor cores also round
// their sums toward zero, so sums stay short there and are added up outside. Splitting turns infinities into NaNs: a
// result that is not finite is worked out again directly.
namespace proa::gpu {

inline constexpr std::string_view kSplitSource = R"(
FUNCTION unsigned high_part(float x) { return (__float_as_uint(x) + 0x1000u) & 0xffffe000u; }
// high_part carries the NaN with every bit set into a zero, but its low part stays NaN.
FUNCTION unsigned low_part(float x) { return __float_as_uint(x - __uint_as_float(high_part(x))); }
FUNCTION uint4 high_parts(float4 v) { return make_uint4(high_part(v.x), high_part(v.y), high_part(v.z), high_part(v.w)); }
FUNCTION uint4 low_parts(float4 v) { return make_uint4(low_part(v.x), low_part(v.y), low_part(v.z), low_part(v.w)); }
FUNCTION bool is_finite(float x) { return fabs(x) < INF; }

// Copies to shared memory. Where it is not `inside`, zeros arrive.
template <int bytes> FUNCTION void start_copy(unsigned to, const void* from, bool inside = true) {
  if constexpr (bytes == 16) asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" :: "r"(to), "l"(from), "r"(inside ? 16 : 0));
  else asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;" :: "r"(to), "l"(from), "n"(bytes), "r"(inside ? bytes : 0));
}
template <int newest> FUNCTION void await_copies_but() { asm volatile("cp.async.wait_group %0;" :: "n"(newest) : "memory"); }
FUNCTION void end_copies() { asm volatile("cp.async.commit_group;"); }
)";

// Conv, ConvTranspose and MatMul with constant weights, on Hopper. With `allows_fp16`, one product of operands rounded
// to float16 takes the place of the three.
bool generate_split_product(Draft& draft, int multiprocessors, bool allows_fp16);
// From compute capability 8.0.
bool generate_split_attention(Draft& draft);

}  // namespace proa::gpu
