#pragma once

#include "backends/gpu_common/draft.h"
#include "ir/ops/window.h"

// The portable kernels, and the pieces that tuned ones share with them.
namespace proa::gpu {

bool generate_map(Draft& draft);
bool generate_copy(Draft& draft);
bool generate_gather(Draft& draft);
bool generate_resize(Draft& draft);
bool generate_reduce(Draft& draft);
bool generate_softmax(Draft& draft);
bool generate_norm(Draft& draft);
bool generate_attention(Draft& draft);
bool generate_pool(Draft& draft);
bool generate_grouped_conv(Draft& draft);
bool generate_product(Draft& draft);

// Takes in the Maps that follow the node, and defines what adds the bias, if any, and applies them to LANES
// neighbouring elements of the node's output: FINISH_LANES(index, array), which is FETCH(operands, index) into a struct
// of OPERANDS and APPLY(operands, array). For one lane there is FINISH(index, variable). `lanes` divides the last axis.
void define_epilogue(Draft& draft, const Value* bias = nullptr, int lanes = 1);
// A statement that fills `array` with what `value` broadcasts to the LANES elements of the node's output from `at`.
std::string read_lanes(Draft& draft, const Value* value, std::string_view array);

// Defines TAPS, and PIXEL(position, tap): the input pixel under that tap of an output pixel's window, or -1.
// PIXEL_AFTER(position, next, tap) is that for a pixel further along the same line.
void define_window(Draft& draft, const Window& window, bool transposed);

// A float Conv, ConvTranspose or MatMul, seen as `batches` products of [rows, depth] and [depth, columns].
struct Product {
  Dim batches;
  Dim rows;
  Dim columns;
  Dim depth;
  // The left matrix is made of runs of this many elements that lie side by side, each starting at a multiple of it.
  Dim run;
  // Where the right matrix is one constant: the order of its axes that gives [columns, depth].
  std::vector<int> weight_axes = {};
  bool is_matrix = false;  // the input lies in memory as [rows, depth]
};
// Defines ROWS, COLUMNS, DEPTH, the input x, X_INDEX(batch, row, k), which is -1 in the padding, and the epilogue.
std::optional<Product> define_product(Draft& draft, int most_lanes);

// Defines QUERIES, KEYS, HEADS, KEY_SIZE, VALUE_SIZE and SCALE; Q, K and V(batch, head, token), which point to rows;
// and MASK(batch, head, query, key). False where the node is no float Attention.
bool define_attention(Draft& draft);

// A back end that tries `tuned`, in order, before the portable kernels.
std::unique_ptr<Backend> make_gpu_backend(std::string name, std::unique_ptr<GpuDevice> device,
                                          std::vector<Generator> tuned);

}  // namespace proa::gpu
