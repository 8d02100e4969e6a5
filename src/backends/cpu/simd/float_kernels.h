#pragma once

// What the files of one instruction set give each other. FloatKernels describes the functions.

#include "backends/cpu/simd/vec.h"

namespace proa::cpu::PROA_ISA {

void gemm(const Product& product, const Finish& finish);
void sparse_gemm(const Product& product, const Finish& finish);
void widen_panel(const NarrowPanel& panel, float* target);
void multiply_narrow(const NarrowPanel& panel, const float* row, int64_t columns, const Finish& finish, float* output);
void score_keys(const LoneQuery& given, float* scores);
void mix_values(const LoneQuery& given, const float* weights, float* output);
double sample_density(const float* values, int64_t count);
void repeat(const float* source, int64_t count, int64_t times, float* target);
void depthwise(const Geometry& geometry, const Band& band, const float* weights, const Finish& finish);
void max_pool(const Geometry& geometry, const Band& band, DType dtype);
void sum_pool(const Geometry& geometry, const Band& band, bool averages, bool counts_padding);
void gather_taps(const Geometry& geometry, const Band& band, int64_t groups, const Finish& finish);
bool winograd(const WinogradBand& band, const Finish& finish);
void winograd_weights(const float* packed, int64_t channels, int64_t out_channels, float* transformed);
void pixels_to_tiles(const LineTiles& given);
bool tiles_to_pixels(const LineTiles& given, const Finish& finish);
void taps_to_tile(const float* taps, int64_t tap_count, int64_t count, float* tile, int64_t point_stride);
MapFunction find_map(MapOp op, DType operand, DType result);
void copy(const Block& block, const void* source, void* target, size_t element_bytes);
void blend_row(const float* top, const float* bottom, float down, const Blend* columns, int64_t count, int64_t channels,
               float* output);
void reduce(const Columns& columns, Reduction kind);
void softmax(const Columns& columns, bool log);
void norm(const Columns& columns, const NormParameters& given);
void attention_weights(float* scores, int64_t rows, int64_t length, float scale, const float* mask,
                       int64_t mask_stride);
void find_best(const Columns& columns, const Order& given, int64_t* indices);
void rank(const float* input, int64_t length, int64_t stride, const Order& given, int64_t* ranks);
const float* fft(float* points, const float* roots, int64_t size, float scale);
void lstm_step(const CellStep& step);
void gru_step(const CellStep& step);
void integer_lstm_step(const IntegerLstmStep& step);
void quantized_sum(const QuantizedSum& sum, const void* a, const void* b, void* result, int64_t count);

// Applies a one-operand float function to rows that lie `stride` apart in both. False if it has no vector form.
bool apply_unary(const Map& map, const float* input, float* output, int64_t rows, int64_t columns, int64_t stride);

// Does a Finish in two steps: what is cheap, on sums still in registers, and then the rest, on rows still in the cache.
class Finisher {
 public:
  HWY_INLINE explicit Finisher(const Finish& finish)
      : finish_(finish),
        clamps(finish.activation.op == MapOp::clamp),
        has_rest(!clamps && finish.activation.op != MapOp::cast),
        early_residual(finish.residual_last ? nullptr : finish.residual),
        late_residual(finish.residual_last && !has_rest ? finish.residual : nullptr),
        low(finish.activation.alpha),
        high(finish.activation.beta) {}

  // each(sums, visit) calls visit(sum, index, lanes) for all of them.
  template <class Sums, class Each>
  HWY_INLINE void store_all(Sums& sums, float* output, const Each& each) const {
    const auto add = [&](const float* residual) PROA_INLINE_LAMBDA {
      if (residual == nullptr) return;
      each(sums, [&](Floats& sum, int64_t index, const auto& lanes)
                     PROA_INLINE_LAMBDA { sum += lanes.load(residual + index); });
    };
    add(early_residual);
    if (clamps)
      each(sums, [&](Floats& sum, int64_t, const auto&) PROA_INLINE_LAMBDA { sum = clamped(sum, low, high); });
    add(late_residual);
    each(sums,
         [&](Floats sum, int64_t index, const auto& lanes) PROA_INLINE_LAMBDA { lanes.store(sum, output + index); });
  }

  template <class Lanes>
  HWY_INLINE void store(Floats sum, float* output, int64_t index, const Lanes& lanes) const {
    store_all(sum, output, [&](Floats& one, const auto& visit) PROA_INLINE_LAMBDA { visit(one, index, lanes); });
  }

  // For stores that are to come.
  HWY_INLINE void prefetch(const float* output, int64_t index, int64_t count) const {
    const float* other = finish_.residual != nullptr ? finish_.residual : output;
    PROA_UNROLL for (int64_t at = 0; at < count; at += 16) {
      __builtin_prefetch(output + index + at, 1);
      __builtin_prefetch(other + index + at);
    }
  }

  HWY_INLINE void finish_rows(float* output, Range rows, Range columns, int64_t stride) const {
    if (has_rest) do_rest(finish_, output, rows, columns, stride);
  }

 private:
  static void do_rest(const Finish& finish, float* output, Range rows, Range columns, int64_t stride);
  const Finish& finish_;

 public:
  const bool clamps;
  const bool has_rest;
  const float* const early_residual;
  const float* const late_residual;
  const float low;
  const float high;
};

}  // namespace proa::cpu::PROA_ISA
