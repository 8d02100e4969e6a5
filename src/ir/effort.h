#pragma once

#include "ir/graph.h"

namespace proa {

// The multiply-accumulates of a node, done directly. 0 for other operators, and where a size is not known.
int64_t count_macs(const Node& node, const BoundSizes& sizes);

// These count a size that has no value yet as 0, and show it as "?".
size_t bound_bytes(const Value& value, const BoundSizes& sizes);
std::string bound_type(const Value& value, const BoundSizes& sizes);

// The least that nodes must do when they run as one step.
struct Effort {
  int64_t macs = 0;      // done directly, with no fast algorithm
  int64_t bytes = 0;     // each input, weight and output once
  bool integer = false;  // whether the products are of integers
};
Effort effort_of(std::span<const Node* const> nodes, const BoundSizes& sizes);

}  // namespace proa
