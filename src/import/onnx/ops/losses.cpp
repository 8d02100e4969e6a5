#include "import/common/compound.h"
#include "import/common/expression.h"
#include "import/onnx/mappings.h"
#include "import/onnx/ops/axes.h"
#include "ir/ops/gather.h"

namespace proa::onnx {
namespace {

Value* likelihood_loss(const Call& c, Value* log_probabilities) {
  Expr target = Expr(c.b, c.input(1)).to(DType::i64);
  Expr ignored(c.b, scalar(c.b, DType::boolean, 0));
  if (c.find("ignore_index") != nullptr) ignored = is_equal(target, target.size(c.integer("ignore_index")));
  target = ignored.choose(target.number(0), target);
  Value* picked = c.b.emit(GatherElements{1}, {log_probabilities, unsqueeze(c.b, target, 1)});
  const Expr loss = Expr(c.b, squeeze(c.b, picked, 1)).widened().apply(MapOp::neg);
  const Expr weights = c.has(2) ? Expr(c.b, gather(c.b, c.input(2), target, 0)).widened()
                                : Expr(c.b, filled(c.b, loss->dtype(), target->shape(), 1));
  const auto counted = [&](Value* x) { return ignored.choose(loss.number(0), x); };
  const auto total = [&](Value* x) { return counted(x).reduced(Reduction::sum, axis_range(0, x->rank())).shaped({}); };
  const int reduction = c.choice("reduction", {"mean", "sum", "none"});
  const Expr result = reduction == 2 ? counted(loss * weights) : total(loss * weights);
  return (reduction == 0 ? result / total(weights) : result).to(picked->dtype());
}

Values cross_entropy_loss(const Call& c) {
  Value* log_probabilities = softmax({c.b, c.input(0)}, 1, true);
  return {likelihood_loss(c, log_probabilities), log_probabilities};
}

constexpr Mapping kMappings[] = {
    {"NegativeLogLikelihoodLoss", 12, [](const Call& c) { return likelihood_loss(c, c.input(0)); }},
    {"SoftmaxCrossEntropyLoss", 12, cross_entropy_loss},
};

}  // namespace

Mappings loss_mappings() { return kMappings; }

}  // namespace proa::onnx
