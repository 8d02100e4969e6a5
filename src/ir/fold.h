#pragma once

#include "core/limits.h"
#include "ir/graph.h"

namespace proa {

inline constexpr int64_t kMostSymbolicElements = 256;

// The outputs of an operator whose inputs are all constant, unless they had better be computed on each run.
std::optional<std::vector<Tensor>> fold_constants(const Op& op, const Values& inputs, const TensorTypes& outputs,
                                                  LoadBudget& budget);

// The elements of the one output of an operator whose inputs are all sizes.
std::optional<SymShape> fold_sizes(const Op& op, const Values& inputs, const TensorTypes& outputs);

}  // namespace proa
