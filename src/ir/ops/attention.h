#pragma once

#include "ir/op.h"

namespace proa {

// softmax(scale * q k^T + mask) v. The rewrites make it from its parts.
// Inputs: q, k and v, each [batch, tokens, heads, size] or, where heads_first, [batch, heads, tokens, size]; optionally
// a mask with four axes. Batch and heads broadcast, as the mask does to [batch, heads, q's tokens, k's tokens].
// Output: [batch, q's tokens, heads, v's size].
struct Attention {
  // An operand as [batch, heads, tokens, size] within its input. Each row is contiguous, and starts at a multiple of
  // its size.
  struct View {
    SymShape shape;
    SymShape strides;  // 0 along an axis of one element
    Dim offset;

    // From axes in an input's order.
    static View of(SymShape shape, SymShape strides, Dim offset, bool heads_first);
  };
  float scale = 1;
  std::array<bool, 3> heads_first = {};
  bool zeroes_nan = false;  // weights that are NaN, as those of a fully masked query are, count as 0
  std::array<std::optional<View>, 3> views = {};  // in place of an input's own shape

  View view(size_t operand, const SymShape& input) const;

  static constexpr std::string_view name = "Attention";
  TensorTypes infer(Inference& in) const;
  void reference(const Evaluation& run) const;
};

}  // namespace proa
