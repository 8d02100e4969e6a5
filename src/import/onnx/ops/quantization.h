#pragma once

#include "import/common/expression.h"
#include "import/onnx/call.h"

namespace proa::onnx {

// A quantized tensor. The scale and the zero point, which may be null, have one element or one for each channel or
// block.
struct Quantized {
  Value* values;
  Value* scale;
  Value* zero;
};

// The inputs `first`, `first` + 1 and `first` + 2.
Quantized quantized_input(const Call& c, size_t first);

// With one scale for the whole tensor.
Expr dequantize(Builder& b, const Quantized& x);
// With one scale for each `block` elements along `axis`.
Value* dequantize_blocks(Builder& b, const Quantized& x, int64_t axis, int64_t block);
// To uint8, over the range of x.
Quantized quantize_dynamically(Builder& b, Value* x);

// NumPy's matmul of the two, summed in integers and then scaled.
Expr quantized_matmul(Builder& b, const Quantized& x, const Quantized& w);

}  // namespace proa::onnx
