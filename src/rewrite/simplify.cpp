// Rules that remove needless work, and give each small idiom one form.

#include <cmath>

#include "ir/fold.h"
#include "ir/match.h"
#include "ir/ops/gather.h"
#include "ir/ops/pool.h"
#include "rewrite/rule.h"

namespace proa {
namespace {

Value* fold(Builder& b, Node& node) {
  const auto results = fold_constants(node.op, node.inputs, {node.output()->type}, b.module().budget);
  return results ? b.constant(results->front()) : nullptr;
}

Value* merge_reshapes(Builder& b, Node& node) {
  if (node.op.as<Reshape>() == nullptr) return nullptr;
  Value* x = node.inputs[0];
  const bool is_needless = x->made_by<Reshape>() != nullptr || x->shape() == node.output()->shape();
  return is_needless ? reshape(b, x, node.output()->shape()) : nullptr;
}

Value* drop_unit_factor(Builder&, Node& node) {
  const auto product = match_with_scalar(node.output(), MapOp::mul);
  return product && product->scalar == 1 ? product->x : nullptr;
}

Value* expand_small_power(Builder& b, Node& node) {
  if (made_by_map(node.output(), MapOp::pow) == nullptr || node.output()->dtype() != DType::f32) return nullptr;
  Value* x = node.inputs[0];
  const auto exponent = scalar_beside(node.inputs[1], x);
  if (exponent == 1) return x;
  if (exponent != 2 && exponent != 3) return nullptr;
  Value* square = map(b, MapOp::mul, {x, x});
  return exponent == 2 ? square : map(b, MapOp::mul, {square, x});
}

Value* find_reciprocal(Builder& b, Node& node) {
  if (!is_float(node.output()->dtype())) return nullptr;
  if (made_by_map(node.output(), MapOp::div) != nullptr && scalar_beside(node.inputs[0], node.inputs[1]) == 1) {
    return map(b, MapOp::reciprocal, {node.inputs[1]});
  }
  if (made_by_map(node.output(), MapOp::reciprocal) == nullptr) return nullptr;
  const Node* root = made_by_map(node.inputs[0], MapOp::sqrt);
  return root != nullptr ? map(b, MapOp::rsqrt, root->inputs) : nullptr;
}

Value* find_clamp(Builder& b, Node& node) {
  if (node.output()->dtype() != DType::f32) return nullptr;
  const auto floor = match_with_scalar(node.output(), MapOp::max);
  if (floor && !std::isnan(floor->scalar)) return clamp(b, floor->x, floor->scalar, INFINITY);
  const auto ceiling = match_with_scalar(node.output(), MapOp::min);
  return ceiling && !std::isnan(ceiling->scalar) ? clamp(b, ceiling->x, -INFINITY, ceiling->scalar) : nullptr;
}

Value* merge_clamps(Builder& b, Node& node) {
  if (made_by_map(node.output(), MapOp::clamp) == nullptr) return nullptr;
  const Node* first = made_by_map(node.inputs[0], MapOp::clamp);
  if (first == nullptr) return nullptr;
  const Map& outer = *node.op.as<Map>();
  const Map& inner = *first->op.as<Map>();
  const auto limited = [&](float value) { return std::min(std::max(value, outer.alpha), outer.beta); };
  return clamp(b, first->inputs[0], limited(inner.alpha), limited(inner.beta));
}

// A Map broadcasts by itself.
Value* skip_expand(Builder& b, Node& node) {
  if (node.op.as<Map>() == nullptr) return nullptr;
  for (size_t index = 0; index < node.inputs.size(); ++index) {
    if (node.inputs[index]->made_by<Expand>() == nullptr) continue;
    Values operands = node.inputs;
    operands[index] = operands[index]->producer->inputs[0];
    return expand(b, b.emit(node.op, operands), node.output()->shape());
  }
  return nullptr;
}

// Indices at even steps need no table.
Value* gather_to_slice(Builder& b, Node& node) {
  const auto* gather = node.op.as<Gather>();
  if (gather == nullptr || gather->batch_axes > 0 || !node.inputs[1]->is_constant()) return nullptr;
  Value* x = node.inputs[0];
  const std::vector<int64_t> indices = node.inputs[1]->constant.to_ints();
  if (indices.empty() || is_packed(x->dtype())) return nullptr;
  const auto [low, high] = std::ranges::minmax(indices);
  if ((low < 0) != (high < 0) || low < -SizeTable::kLargestSize || high > SizeTable::kLargestSize) return nullptr;
  const int64_t step = indices.size() > 1 ? indices[1] - indices[0] : 1;
  if (step == 0 ||
      std::ranges::adjacent_find(indices, [&](int64_t a, int64_t next) { return next - a != step; }) != indices.end()) {
    return nullptr;
  }
  const Dim size = x->dim(gather->axis);
  const int64_t needed = low < 0 ? -low : high + 1;
  if (less(size, needed) == 1) return nullptr;
  b.require_at_least(size, needed, "the size of the indexed axis");
  std::vector<Slice::Axis> axes = whole_axes(x);
  axes[gather->axis] = {(low < 0 ? size : 0) + indices[0], std::ssize(indices), step};
  return reshape(b, slice(b, x, std::move(axes)), node.output()->shape());
}

// The maximum of a large window is the maximum of its rows' maxima.
Value* separate_max_pool(Builder& b, Node& node) {
  constexpr int64_t kLarge = 5;
  const auto* pool = node.op.as<Pool>();
  const auto is_large = [](const WindowAxis& axis) { return axis.size >= kLarge && axis.stride == 1; };
  if (pool == nullptr || pool->kind != Pool::Kind::max || pool->window.size() != 2 ||
      !std::ranges::all_of(pool->window, is_large))
    return nullptr;
  Value* rows = b.emit(Pool{Pool::Kind::max, {pool->window[0], {}}}, node.inputs);
  return b.emit(Pool{Pool::Kind::max, {{}, pool->window[1]}}, {rows});
}

constexpr auto kRules = std::to_array<Rule>({
    {"fold", fold},
    {"merge-reshapes", merge_reshapes},
    {"drop-unit-factor", drop_unit_factor},
    {"expand-small-power", expand_small_power},
    {"find-reciprocal", find_reciprocal},
    {"find-clamp", find_clamp},
    {"merge-clamps", merge_clamps},
    {"skip-expand", skip_expand},
    {"gather-to-slice", gather_to_slice},
    {"separate-max-pool", separate_max_pool},
});

}  // namespace

std::span<const Rule> simplify_rules() { return kRules; }

}  // namespace proa
