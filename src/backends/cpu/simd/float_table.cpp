#include "backends/cpu/simd/float_kernels.h"
#include "backends/cpu/simd/winograd.h"

namespace proa::cpu::PROA_ISA {

extern const FloatKernels kFloatKernels = {
    .lanes = kLanes,
    .widest_panel = kWidestPanel,
    .gemm = gemm,
    .sparse_gemm = sparse_gemm,
    .widen_panel = widen_panel,
    .multiply_narrow = multiply_narrow,
    .score_keys = score_keys,
    .mix_values = mix_values,
    .sample_density = sample_density,
    .repeat = repeat,
    .depthwise = depthwise,
    .max_pool = max_pool,
    .sum_pool = sum_pool,
    .gather_taps = gather_taps,
    .winograd = winograd,
    .winograd_scratch = winograd_scratch,
    .winograd_weights = winograd_weights,
    .pixels_to_tiles = pixels_to_tiles,
    .tiles_to_pixels = tiles_to_pixels,
    .taps_to_tile = taps_to_tile,
    .find_map = find_map,
    .copy = copy,
    .blend_row = blend_row,
    .reduce = reduce,
    .softmax = softmax,
    .norm = norm,
    .attention_weights = attention_weights,
    .find_best = find_best,
    .rank = rank,
    .fft = fft,
    .lstm_step = lstm_step,
    .gru_step = gru_step,
    .integer_lstm_step = integer_lstm_step,
    .quantized_sum = quantized_sum,
};

}  // namespace proa::cpu::PROA_ISA
