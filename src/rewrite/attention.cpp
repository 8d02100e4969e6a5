// Finds attention in its parts, so that the scores are never stored whole and the heads never transposed.

#include "ir/ops/attention.h"

#include <cmath>

#include "ir/match.h"
#include "ir/ops/matmul.h"
#include "ir/ops/normalize.h"
#include "rewrite/rule.h"

namespace proa {
namespace {

// A product without a bias or a transposed left operand.
const MatMul* made_by_plain_product(const Value* value) {
  const auto* product = value->made_by<MatMul>();
  return product != nullptr && !product->transpose_a && value->producer->input(kBias) == nullptr ? product : nullptr;
}

Value* peel_factors(Value* value, double& scale) {
  while (const auto scaled = value->sole_user() != nullptr ? match_with_scalar(value, MapOp::mul) : std::nullopt) {
    scale *= scaled->scalar;
    value = scaled->x;
  }
  return value;
}

struct Scores {
  const Node* product = nullptr;
  Value* mask = nullptr;
  double scale = 1;
};

Scores match_scores(Value* logits, Value* mask) {
  Scores scores = {.mask = mask};
  if (logits->sole_user() == nullptr) return {};
  const Value* raw = peel_factors(logits, scores.scale);
  if (raw->sole_user() != nullptr && made_by_plain_product(raw) != nullptr) scores.product = raw->producer;
  return scores;
}

Scores match_masked_scores(Value* logits) {
  const Node* sum = made_by_map(logits, MapOp::add);
  if (sum == nullptr || logits->sole_user() == nullptr) return match_scores(logits, nullptr);
  const Scores first = match_scores(sum->inputs[0], sum->inputs[1]);
  return first.product != nullptr ? first : match_scores(sum->inputs[1], sum->inputs[0]);
}

// From [batch, heads, tokens, size], or with the last two swapped, in whichever layout takes no transpose.
Value* as_operand(Builder& b, Value* value, bool swapped, bool& heads_first) {
  Permutation order = {0, 1, swapped ? 3 : 2, swapped ? 2 : 3};
  value = with_rank(b, value, 4);
  while (const auto* earlier = value->made_by<Transpose>()) {
    for (int& axis : order) axis = earlier->permutation[axis];
    value = value->producer->inputs[0];
  }
  heads_first = order != Permutation{0, 2, 1, 3};
  return heads_first ? transpose(b, value, order) : value;
}

// The x of select(is_nan(x), 0, x), with which PyTorch guards against fully masked queries.
const Value* before_nan_guard(const Value* value) {
  const Node* choice = made_by_map(value, MapOp::select);
  const Node* test = choice != nullptr ? made_by_map(choice->inputs[0], MapOp::is_nan) : nullptr;
  if (test == nullptr || test->inputs[0] != choice->inputs[2] ||
      scalar_beside(choice->inputs[1], choice->inputs[2]) != 0)
    return nullptr;
  return test->inputs[0]->users.size() == 2 && test->inputs[0]->output_uses == 0 ? test->inputs[0] : nullptr;
}

Value* find_attention(Builder& b, Node& node) {
  Value* y = node.output();
  const MatMul* mix = made_by_plain_product(y);
  if (mix == nullptr || y->dtype() != DType::f32 || y->rank() < 3 || y->rank() > 4) return nullptr;
  if (node.inputs[0]->sole_user() == nullptr) return nullptr;
  const Value* guarded = before_nan_guard(node.inputs[0]);
  const Value* weights = guarded != nullptr ? guarded : node.inputs[0];
  const auto* softmax = weights->made_by<Softmax>();
  if (softmax == nullptr || softmax->log || softmax->axis != weights->rank() - 1) return nullptr;
  Scores scores = match_masked_scores(weights->producer->inputs[0]);
  if (scores.product == nullptr || node.inputs[1]->is_constant() || scores.product->inputs[1]->is_constant()) {
    return nullptr;
  }
  // A mask could also stretch a single query or key; Attention does not do that.
  const Value* raw = scores.product->output();
  for (const int axis : {-2, -1}) {
    if (raw->dim(axis) == 1 && weights->dim(axis) != 1) return nullptr;
  }
  Value* q = peel_factors(scores.product->inputs[0], scores.scale);
  Value* k = peel_factors(scores.product->inputs[1], scores.scale);
  Attention attention = {.scale = static_cast<float>(scores.scale), .zeroes_nan = guarded != nullptr};
  if (!std::isnormal(attention.scale)) return nullptr;

  const Values inputs = {as_operand(b, q, false, attention.heads_first[0]),
                         as_operand(b, k, !scores.product->op.as<MatMul>()->transpose_b, attention.heads_first[1]),
                         as_operand(b, node.inputs[1], mix->transpose_b, attention.heads_first[2]),
                         scores.mask != nullptr ? with_rank(b, scores.mask, 4) : nullptr};
  Value* heads = transpose(b, b.emit(attention, inputs), {0, 2, 1, 3});
  return y->rank() == 4 ? heads : reshape(b, heads, y->shape());
}

constexpr auto kRules = std::to_array<Rule>({{"find-attention", find_attention}});

}  // namespace

std::span<const Rule> attention_rules() { return kRules; }

}  // namespace proa
