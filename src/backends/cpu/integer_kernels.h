#pragma once

// The exact integer kernels; see kernels.h.

#include "backends/cpu/kernels.h"

namespace proa::cpu {

// What a 32-bit word of a product's operands holds.
enum class Packing : uint8_t {
  pairs,  // two int16 of data and of weights, both less their zero points
  quads,  // four bytes of data and four int8 of weights; only with a dot-product instruction
};

// What the processor's dot product takes as data.
#if defined(__aarch64__)
inline constexpr DType kQuadData = DType::i8;
#else
inline constexpr DType kQuadData = DType::u8;
#endif

constexpr int64_t elements_in_word(Packing packing) { return packing == Packing::pairs ? 2 : 4; }

// A Requantize, laid out for vector code. The arrays are by lane, and may be read in whole vectors.
struct Rescaling {
  // The fixed-point methods first find twice the result, rounded down, and then halve it, rounding up.
  enum class Method : uint8_t {
    none,      // the sums are the result
    floats,    // `factors` holds floats
    positive,  // ((sum * factor + nudge) >> 32) >> right: rounded once, or never below the zero point
    general,   // ((((sum << left) * factor + nudge) >> 31) - (nudge != 0 && sum < 0)) >> right
  };
  Method method = Method::none;
  DType to = DType::i32;
  int32_t zero_point = 0;
  int32_t low = 0;
  int32_t high = 0;
  int32_t nudge = 0;  // for `positive`, where all lanes have the same
  const int32_t* factors = nullptr;
  const int32_t* rights = nullptr;
  const int32_t* nudges = nullptr;
  const int32_t* lefts = nullptr;  // null where all are 0
  // The number of columns, if the arrays repeat them over four vectors; otherwise 0.
  int64_t period = 0;
};

// Sums become clamp(float(sum) * factor + bias, low, high).
struct Dequantizing {
  const float* factors;
  bool has_one_factor;  // or else one for each column
  const float* bias;    // or null
  float low;
  float high;
};

struct IntegerFinish {
  const int32_t* bias;
  const int32_t* row_excess;  // subtracted from each row's sums, if not null
  const Rescaling* rescaling;
  int64_t first_lane;                          // of the rescaling's arrays, and the dequantizing's
  const Dequantizing* dequantizing = nullptr;  // only where the rescaling is none
};

// A depthwise convolution over padded rows, each taken as one flat run of pixels times channels.
//
// A vector of data is interleaved with those of the next taps into as many vectors as a word has elements. Within each
// 16 bytes, vector j of those gets elements 4j to 4j + 3. Weights, bias and rescaling are in that order: one array
// for each j, `lanes_per_vector` long, which covers a period of the channels and one more vector.
struct FlatDepthwise {
  const std::byte* input;
  int64_t rows;
  int64_t row_stride;
  int64_t length;
  const int64_t* tap_offsets;  // in bytes
  int64_t tap_words;
  const int32_t* weights;  // [tap word][j][lane]
  const int32_t* bias;
  int64_t period;
  int64_t lanes_per_vector;
  const Rescaling* rescaling;  // to 8 bits, or none
  void* output;
  // For a 3x3 filter whose rows are padded to four taps: the stride down the rows, 1 or 2. Otherwise 0.
  int64_t slide;
};

inline constexpr int64_t kLargestWinogradSum = (1 << 25) - 1;

struct IntegerKernels {
  int64_t lanes;
  int64_t widest_panel;
  bool has_quads;

  // Converts data of type `from` for a packing: to kQuadData by a shift of 128, or to int16 less the zero point.
  void (*stage)(Packing, DType from, int32_t zero_point, const std::byte* source, std::byte* target, int64_t count);
  void (*gemm)(Packing, const Product&, const IntegerFinish&);
  // For one row of `depth` words, and unfolded weights.
  void (*multiply_row)(Packing, const void* row, int64_t depth, const int32_t* weights, int64_t columns,
                       const int32_t* bias, int32_t* sums);
  // For pairs that were bytes, sums up to kLargestWinogradSum without the bias, and results of 8 bits.
  void (*winograd)(const WinogradBand&, const IntegerFinish&);
  size_t (*winograd_scratch)(int64_t tiles, int64_t depth);
  void (*depthwise)(Packing, const FlatDepthwise&);
  void (*dequantize)(const Dequantizing&, const int32_t* sums, int64_t columns, float* output);
  void (*requantize)(const Rescaling&, const int32_t* sums, int64_t rows, int64_t columns, void* output);

  Panels panels(int64_t columns) const { return {columns, lanes, widest_panel}; }
};

}  // namespace proa::cpu
