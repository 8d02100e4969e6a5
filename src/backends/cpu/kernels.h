#pragma once

// The vector kernels, as tables of functions. The files in simd/ are compiled once for each instruction set; the rest
// of the back end is compiled once, and decides what to call. Nothing here reads or writes outside the stated ranges.

#include <cstddef>
#include <cstdint>

#include "ir/ops/map.h"
#include "ir/ops/reduce.h"

namespace proa {
struct IntegerLstmStep;
}

namespace proa::cpu {

// A product's right operand is packed in panels of a few vectors' width: [panel][k][columns of the panel].
struct Panels {
  int64_t lanes;
  int64_t vectors;
  int64_t count;

  Panels(int64_t columns, int64_t lane_count, int64_t widest)
      : lanes(lane_count), vectors(divide_up(columns, lanes)), count(divide_up(vectors, widest)) {}
  // The first column of a panel. Their widths differ by one vector at most.
  int64_t begin(int64_t panel) const { return divide_up(vectors * panel, count) * lanes; }
  int64_t width(int64_t panel) const { return begin(panel + 1) - begin(panel); }
  int64_t padded_columns() const { return vectors * lanes; }
};

// One row of the left operand is a grid of contiguous runs, as a filter's window is in a channels-last image.
struct Runs {
  int64_t length;  // in 32-bit words; the strides count bytes
  int64_t inner_count = 1;
  int64_t inner_stride = 0;
  int64_t outer_count = 1;
  int64_t outer_stride = 0;

  int64_t depth() const { return length * inner_count * outer_count; }
};

// c = a * b. Row i of a starts at (i / line_length) * line_stride + (i % line_length) * row_stride bytes.
struct Product {
  const void* a;
  int64_t rows;
  int64_t row_stride;
  Runs runs;
  const void* b;
  int64_t columns;
  void* c;
  int64_t c_stride;  // in elements
  int64_t line_length = INT64_MAX;
  int64_t line_stride = 0;
  // Only this share of the panels is computed.
  int64_t part = 0;
  int64_t parts = 1;
  bool prefetches = false;  // worth it where b is not in the cache
  int64_t fold = 1;         // see Folding
  // What else to fetch meanwhile, a cache line for each step of each tile.
  const void* wanted_next = nullptr;
};

// What happens to float sums before they are stored.
struct Finish {
  const float* bias = nullptr;      // padded to whole vectors, as `slopes` is
  const float* residual = nullptr;  // laid out as the output, which it may be
  bool residual_last = false;       // added after the activation
  Map activation = {MapOp::cast};   // cast: none
  const float* slopes = nullptr;    // for prelu
};

struct Axis {
  int64_t input = 1;
  int64_t output = 1;
  int64_t size = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t before = 0;
  int64_t after = 0;

  int64_t span() const { return (size - 1) * dilation + 1; }
  // The padded input elements that this many outputs read.
  int64_t reach(int64_t outputs) const { return (outputs - 1) * stride + span(); }
};

// A window over one channels-last image.
struct Geometry {
  Axis y;
  Axis x;
  int64_t channels = 0;
  int64_t out_channels = 0;
};

// A share of an image's output: some rows, and one of several parts of the channels.
struct Band {
  const std::byte* input;
  int64_t input_row;  // the row at `input`
  std::byte* output;  // at row `first`, as `residual` is
  const std::byte* residual;
  int64_t first;
  int64_t last;
  int64_t part;
  int64_t parts;
  std::byte* scratch;
  const std::byte* data_zero = nullptr;  // an integer product's zero point, where it is not constant
  const float* factors = nullptr;        // by which its sums become floats
};

// Whole rows of 4x4 output tiles of a 3x3 convolution, by Winograd's method.
struct WinogradBand {
  const void* input;        // padded to 4 * tiles + 2 each way
  int64_t depth;            // of a pixel, in 32-bit words
  const void* weights;      // packed as for gemm
  const void* transformed;  // or null, to transform them on the way
  void* output;
  int64_t height;
  int64_t width;
  int64_t out_channels;
  int64_t part;
  int64_t parts;
  int64_t most_tiles;  // that the scratch has room for
  void* scratch;
};

// The widest panel of a matrix in 4 or 8 bits. A word holds neighbouring rows of one column, lowest bits first.
struct NarrowPanel {
  const int32_t* words;  // [word][column]
  const float* scales;   // [block][column]
  const float* zeros;    // the same, or null where all are `zero`
  float zero;
  int bits;
  bool is_signed;
  int64_t depth;
  int64_t block;  // in rows, which fill whole words
};

// One query against the keys and values of one head, where they lie. Strides count floats.
struct LoneQuery {
  const float* query;
  const float* keys;
  const float* values;
  int64_t count;
  int64_t key_size;
  int64_t value_size;
  int64_t key_stride;
  int64_t value_stride;
};

// Lines of pixels, and their tiles at the eight points of Winograd's F(4, 5) as [point][line][tile][channel].
struct LineTiles {
  static constexpr int64_t kPoints = 8;
  static constexpr int64_t kOutputs = 4;

  float* pixels;
  float* tiles;
  int64_t lines;
  int64_t width;  // in pixels
  int64_t count;  // of a line's tiles
  int64_t channels;
  int64_t point_stride;
};

// Strides count elements.
struct Block {
  int64_t rows;
  int64_t columns;
  int64_t source_row;
  int64_t source_column;
  int64_t target_row;
  int64_t target_column;
};

// An output element is (1 - weight) * input[first] + weight * input[second].
struct Blend {
  int64_t first;
  int64_t second;
  float weight;
};

// [length, width] floats with a row stride, to be worked on along the length. Width 0 stands for `stride` rows that
// are each contiguous.
struct Columns {
  const float* input;
  float* output;
  int64_t length;
  int64_t width;
  int64_t stride;
};

// Which element is best: the largest of sign * value, with NaN at `nan_place` among the int32 values. Among equals it
// is the one with the largest index ^ index_flip.
struct Order {
  float sign;
  int32_t nan_place;
  uint32_t index_flip;
};

struct NormParameters {
  float epsilon;
  bool centered;
  const float* scale;  // along the contiguous axis; either may be null
  const float* bias;
};

// The states and gate sums of a recurrent step, for `rows` sequences.
struct CellStep {
  int64_t rows;
  int64_t units;
  const float* gates;      // the inputs' share
  const float* recurrent;  // the state's share
  const float* previous;   // gru's hidden state
  float* cell;             // lstm's cell state, updated in place
  float* hidden;
  float cell_clip;
};

// result = clamp(round(a * a_factor + b * b_factor) + zero, low, high), for bytes less their zero points.
struct QuantizedSum {
  DType dtype;
  int32_t a_zero;
  int32_t b_zero;
  float a_factor;
  float b_factor;
  int32_t zero;
  int32_t low;
  int32_t high;
  bool ties_away;
};

using MapFunction = void (*)(const Map& map, const void* const* operands, void* result, int64_t count);

struct FloatKernels {
  int64_t lanes;
  int64_t widest_panel;  // in vectors

  void (*gemm)(const Product&, const Finish&);
  // The same, for finite weights, a bias, no fold, and panels that are at most one vector narrower than the widest.
  void (*sparse_gemm)(const Product&, const Finish&);
  void (*widen_panel)(const NarrowPanel&, float* weights);
  // One row, into the panel's first `columns`.
  void (*multiply_narrow)(const NarrowPanel&, const float* row, int64_t columns, const Finish&, float* output);
  void (*score_keys)(const LoneQuery&, float* scores);
  void (*mix_values)(const LoneQuery&, const float* weights, float* output);
  // An estimate of the share that is not zero.
  double (*sample_density)(const float* values, int64_t count);
  // Each of `count` floats becomes `times` neighbouring ones.
  void (*repeat)(const float* source, int64_t count, int64_t times, float* target);
  // Weights are [tap][channels padded to whole vectors].
  void (*depthwise)(const Geometry&, const Band&, const float* weights, const Finish&);
  // For float32, int8 and uint8.
  void (*max_pool)(const Geometry&, const Band&, DType);
  void (*sum_pool)(const Geometry&, const Band&, bool averages, bool counts_padding);
  // Adds up the taps of a transposed convolution. The input is [row][column][group][tap][channel of the group].
  void (*gather_taps)(const Geometry&, const Band&, int64_t groups, const Finish&);

  // False where a result is not finite, in which case the band must be done again directly.
  bool (*winograd)(const WinogradBand&, const Finish&);
  size_t (*winograd_scratch)(int64_t tiles, int64_t depth);
  void (*winograd_weights)(const float* packed, int64_t channels, int64_t out_channels, float* transformed);

  void (*pixels_to_tiles)(const LineTiles&);
  // False where a result is not finite.
  bool (*tiles_to_pixels)(const LineTiles&, const Finish&);
  // The same for up to five taps, each `count` floats in whole vectors.
  void (*taps_to_tile)(const float* taps, int64_t tap_count, int64_t count, float* tile, int64_t point_stride);

  // Null where there is none. The types are the first operand's and the result's.
  MapFunction (*find_map)(MapOp, DType operand, DType result);
  // The source may be misaligned.
  void (*copy)(const Block&, const void* source, void* target, size_t element_bytes);
  void (*blend_row)(const float* top, const float* bottom, float down, const Blend* columns, int64_t count,
                    int64_t channels, float* output);

  void (*reduce)(const Columns&, Reduction);
  void (*softmax)(const Columns&, bool log);
  void (*norm)(const Columns&, const NormParameters&);
  // scores = softmax(scale * scores + mask), by rows.
  void (*attention_weights)(float* scores, int64_t rows, int64_t length, float scale, const float* mask,
                            int64_t mask_stride);
  void (*find_best)(const Columns&, const Order&, int64_t* indices);
  // A better element gets a larger rank, whose low half is index ^ index_flip.
  void (*rank)(const float* input, int64_t length, int64_t stride, const Order&, int64_t* ranks);
  // `points` is [2][size][real, imaginary][lane]. It takes the signals in its first half, and returns a half.
  const float* (*fft)(float* points, const float* roots, int64_t size, float scale);
  void (*lstm_step)(const CellStep&);
  void (*gru_step)(const CellStep&);
  void (*integer_lstm_step)(const IntegerLstmStep&);
  void (*quantized_sum)(const QuantizedSum&, const void* a, const void* b, void* result, int64_t count);

  Panels panels(int64_t columns) const { return {columns, lanes, widest_panel}; }
};

}  // namespace proa::cpu
