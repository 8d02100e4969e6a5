#include "ir/effort.h"

#include <cmath>
#include <set>

#include "core/convert.h"
#include "core/text.h"
#include "ir/ops/attention.h"
#include "ir/ops/matmul.h"
#include "ir/ops/movement.h"
#include "ir/ops/recurrent.h"

namespace proa {

int64_t count_macs(const Node& node, const BoundSizes& sizes) {
  const auto size = [&](Dim dim) { return sizes.is_defined(dim) ? static_cast<double>(sizes(dim)) : 0.0; };
  // All axes but one.
  const auto rows = [&](const Value* value) {
    double count = 1;
    for (int axis = 0; axis + 1 < value->rank(); ++axis) count *= size(value->dim(axis));
    return count;
  };
  const auto count = [&](const Value* value) { return rows(value) * size(value->dim(-1)); };

  double macs = 0;
  if (node.op.as<Conv>() != nullptr) {
    macs = rows(node.output()) * count(node.inputs[kWeights]);
  } else if (node.op.as<ConvTranspose>() != nullptr) {
    macs = rows(node.inputs[kData]) * count(node.inputs[kWeights]);
  } else if (const auto* product = node.op.as<MatMul>()) {
    macs = count(node.output()) * size(node.inputs[kData]->dim(product->transpose_a ? -2 : -1));
  } else if (const auto* attention = node.op.as<Attention>()) {
    const SymShape keys = attention->view(1, node.inputs[1]->shape()).shape;
    macs = rows(node.output()) * size(keys[2]) * (size(keys[3]) + size(node.output()->dim(-1)));
  } else if (node.op.as<Recurrent>() != nullptr) {
    macs = rows(node.inputs[Recurrent::kGates]) * count(node.inputs[Recurrent::kWeights]);
  }
  constexpr double kMostMacs = 0x1p50;
  return convert<int64_t>(std::clamp(macs, 0.0, kMostMacs));
}

size_t bound_bytes(const Value& value, const BoundSizes& sizes) {
  constexpr double kMostBytes = 0x1p50;
  double bytes = bit_width(value.dtype()) / 8.0;
  for (const Dim dim : value.shape()) bytes *= sizes.is_defined(dim) ? static_cast<double>(sizes(dim)) : 0;
  return static_cast<size_t>(std::ceil(std::clamp(bytes, 0.0, kMostBytes)));
}

std::string bound_type(const Value& value, const BoundSizes& sizes) {
  std::vector<std::string> shape;
  for (const Dim dim : value.shape()) shape.push_back(sizes.is_defined(dim) ? std::to_string(sizes(dim)) : "?");
  return fmt::format("{}[{}]", dtype_name(value.dtype()), join(shape, ","));
}

Effort effort_of(std::span<const Node* const> nodes, const BoundSizes& sizes) {
  Effort effort;
  std::set<const Value*> seen;
  for (const Node* node : nodes) {
    const int64_t macs = count_macs(*node, sizes);
    effort.macs += macs;
    if (macs > 0) effort.integer = is_integer(node->inputs[0]->dtype());
    const bool picks_elements = node->op.rearranges() || node->op.as<Copy>() != nullptr;
    const size_t most_read = picks_elements ? bound_bytes(*node->output(), sizes) : SIZE_MAX;
    for (const Value* input : node->inputs) {
      if (input != nullptr && seen.insert(input).second)
        effort.bytes += std::min(bound_bytes(*input, sizes), most_read);
    }
    seen.insert(node->outputs.begin(), node->outputs.end());
  }
  for (const Value* output : nodes.back()->outputs) effort.bytes += bound_bytes(*output, sizes);
  return effort;
}

}  // namespace proa
