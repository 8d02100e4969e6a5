#pragma once

#include <string_view>

namespace proa::gpu {

// Portable kernels are written in what CUDA C++ and OpenCL C share, and in these words, which each device defines:
//
//   KERNEL, FUNCTION, SHARED      qualifiers
//   BUFFER(type, name)            a parameter in device memory, usable after OPEN(type, name, its index)
//   LAST_PARAMETERS               any that the device adds
//   READ(values, name, at)        fills a float array from a buffer, at a multiple of its length; WRITE(name, at,
//                                 values) does the reverse, and READ_OR_ZERO gives zeros where `at` is negative
//   UNROLLED                      comes before a loop of known length
//   THREAD, BLOCK_X               where this thread is; a block has THREADS of them
//   AWAIT_INPUTS()                comes before a kernel touches the arena, as it may start early
//   PREFETCH(name, bytes)         a hint that these weights will soon be read
//   SYNC()                        a barrier for the block
//   ALL_REDUCE(combine, x)        gives every thread the float x combined across the block, through `partial`,
//                                 a SHARED array of THREADS
//   FLOAT_BITS(bits), i64, u64    a float by its bits, and the 64-bit integers
//
// This text follows a device's definitions.
inline constexpr std::string_view kCommonSource = R"(
#define ELEMENT (BLOCK_X * THREADS + THREAD)
#define INF FLOAT_BITS(0x7f800000)
FUNCTION float plus(float a, float b) { return a + b; }
FUNCTION float times(float a, float b) { return a * b; }
FUNCTION float least(float a, float b) { return b != b || b < a ? b : a; }
FUNCTION float greatest(float a, float b) { return b != b || b > a ? b : a; }
FUNCTION float clamped(float x, float low, float high) { x = x < low ? low : x; return x > high ? high : x; }
#ifndef HAS_ACTIVATIONS
FUNCTION float sigmoid(float x) { return 1.0f / (1.0f + exp(-x)); }
FUNCTION float gelu(float x) { return 0.5f * x * erfc(x * -0.70710678f); }
#endif
#define EACH_LANE UNROLLED for (int lane = 0; lane < LANES; ++lane)
#define FINISH_LANES(at, values) { struct { OPERANDS } operands; FETCH(operands, at); APPLY(operands, values); }
#define FINISH(at, x) { float one[1] = {x}; FINISH_LANES(at, one); x = one[0]; }
)";

}  // namespace proa::gpu
