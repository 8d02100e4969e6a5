#pragma once

#include "backend/backend.h"
#include "ir/ops/map.h"

namespace proa {

// Neighbouring Map nodes as one elementwise expression, each operation keeping its own type and rounding.
struct Expression {
  struct Operation {
    Map map;
    DType dtype;
    // Terms are numbered: the inputs first, then the operations' results.
    std::array<int, 3> operands = {};
  };
  std::vector<const Node*> nodes;
  std::vector<const Value*> inputs;   // each broadcasts to the output
  std::vector<Operation> operations;  // as `nodes`; the last gives the output

  const Value* output() const { return nodes.back()->output(); }
  DType term_dtype(size_t term) const {
    return term < inputs.size() ? inputs[term]->dtype() : operations[term - inputs.size()].dtype;
  }
};

inline constexpr size_t kMostFusedOperations = 24;

// Grows an expression around the Map `node`, from neighbours that `can_fuse` accepts. Nothing is computed more often
// than it was: all the nodes have one shape.
Expression fuse_maps(const Node& node, Available can_fuse);

// What a product's kernel can do to its sums before it stores them: apply an activation, and add a tensor before or
// after.
struct Epilogue {
  std::vector<const Node*> nodes;
  const Value* residual = nullptr;  // of the product's shape
  bool residual_after_activation = false;
  std::optional<Map> activation;
  const Value* slope = nullptr;  // for prelu: a constant, of one element or one for each channel
};

// Follows the users of `product`. `can_apply` says which one-operand activations, or prelu, the kernel has.
Epilogue match_epilogue(const Node& product, Available available, FunctionRef<bool(MapOp)> can_apply);

}  // namespace proa
