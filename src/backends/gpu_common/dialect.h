#pragma once

#include <string_view>

namespace proa::gpu {

// Portable kernels are written in what CUDA C++ and OpenCL C share, and in these words, which each device defines:
//
//   KERNEL, FUNCTION, SHARED      qualifiers
//   BUFFER(type, name)            a parameter in device memory, usable after OPEN(type, name)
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
FUNCTION float sigmoid(float x) { return 1.0f / (1.0f + exp(-x)); }
)";

}  // namespace proa::gpu
