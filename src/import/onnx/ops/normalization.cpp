#include "import/onnx/ops/normalization.h"

#include "import/common/compound.h"
#include "import/common/expression.h"
#include "import/onnx/mappings.h"
#include "import/onnx/ops/axes.h"
#include "ir/ops/normalize.h"

namespace proa::onnx {
namespace {

Value* along_own_axis(const Call& c, FunctionRef<Value*(Expr, int)> apply) {
  return along_softmax_axis({c.b, c.input(0)}, c.integer("axis", c.opset() >= 13 ? -1 : 1), c.opset(), apply);
}

template <bool log>
Value* softmax_of(const Call& c) {
  return along_own_axis(c, [](Expr x, int axis) -> Value* { return softmax(x, axis, log); });
}

Value* hardmax(const Call& c) {
  return along_own_axis(c, [&](Expr x, int axis) -> Value* {
    Value* best = c.b.emit(ArgReduce{Reduction::max, axis}, {x});
    return is_equal(iota(c.b, x->dim(axis), x->rank() - axis - 1), best).to(x->dtype());
  });
}

Expr variance(Expr x, Value* mean, std::span<const int64_t> axes) {
  const Expr deviation = x - mean;
  return (deviation * deviation).reduced(Reduction::mean, axes);
}

Values batch_norm(const Call& c) {
  const Expr x = Expr(c.b, c.input(0)).widened();
  const auto parameter = [&](size_t index) {
    const Expr value = x.with(c.input(index)).to(x->dtype());
    return value->rank() == 1 && x->rank() > 1 ? x.with(along_axis(c.b, value, 1, x->rank())) : value;
  };
  Expr mean = parameter(3);
  Expr spread = parameter(4);
  Values results = {nullptr};
  if (c.flag("training_mode")) {
    std::vector<int64_t> axes = axis_range(1, std::max(x->rank(), 2));
    axes[0] = 0;
    mean = x.reduced(Reduction::mean, axes);
    spread = variance(x, mean, axes);
    const double momentum = c.real("momentum", 0.9F);
    for (const size_t index : {3, 4}) {
      const Expr running = (index == 3 ? mean : spread) * (1 - momentum) + parameter(index) * momentum;
      results.push_back(running.shaped(c.input(index)->shape()).to(c.input(index)->dtype()));
    }
  }
  const Expr factor = parameter(1) / (spread + c.real("epsilon", 1e-5F)).apply(MapOp::sqrt);
  const Expr offset = parameter(2) - mean * factor;
  results[0] = (x * factor + offset).to(c.input(0)->dtype());
  return results;
}

Value* normalize(const Call& c, Value* x, int first_axis, Value* scale, Value* bias, bool centered = true) {
  const Norm op = {normalize_axes(axis_range(first_axis, x->rank()), x->rank()), c.real("epsilon", 1e-5F), centered};
  return c.b.emit(op, {x, scale, bias});
}

Value* instance_norm(const Call& c) {
  const int rank = c.input(0)->rank();
  return normalize(c, c.input(0), 2, along_axis(c.b, c.input(1), 1, rank), along_axis(c.b, c.input(2), 1, rank));
}

Value* group_norm(const Call& c) {
  const Expr x(c.b, c.input(0));
  const int64_t groups = c.positive("num_groups");
  const Dim per_group = floor_div(x->dim(1), groups);
  // In opset 18 there is one scale for each group, and later one for each channel.
  const auto parameter = [&](size_t index) {
    return reshape(c.b, c.input(index), {groups, floor_div(c.input(index)->count(), groups), 1});
  };
  const Expr grouped = x.shaped({x->dim(0), groups, per_group, count_between(x->shape(), 2, x->rank())});
  return reshape(c.b, normalize(c, grouped, 2, parameter(1), parameter(2)), x->shape());
}

// Gives the result, the mean and the inverse deviation, the last two only where there are outputs for them.
Values layer_norm_of(const Call& c, Value* x, Value* scale, Value* bias, bool centered) {
  const int axis = normalize_axis(c.integer("axis", -1), x->rank());
  Value* y = normalize(c, cast(c.b, x, scale->dtype()), axis, scale, bias, centered);
  if (!c.wants(1) && !c.wants(2)) return {y, nullptr, nullptr};
  const std::vector<int64_t> axes = axis_range(axis, x->rank());
  const Expr wide = Expr(c.b, x).to(DType::f32);
  const Expr mean = centered ? wide.reduced(Reduction::mean, axes) : wide.number(0);
  const Expr inverse = (variance(wide, mean, axes) + c.real("epsilon", 1e-5F)).apply(MapOp::rsqrt);
  const DType stash = c.dtype("stash_type", DType::f32);
  return {y, expand(c.b, mean.to(stash), inverse->shape()), inverse.to(stash)};
}

Values layer_norm(const Call& c) { return layer_norm_of(c, c.input(0), c.input(1), c.optional(2), true); }

Values rms_norm(const Call& c) {
  const Values results = layer_norm_of(c, c.input(0), c.input(1), nullptr, false);
  return {results[0], results[2]};
}

Value* mean_variance_norm(const Call& c) {
  const Expr x = Expr(c.b, c.input(0)).widened();
  std::vector<int64_t> axes(c.integers("axes").begin(), c.integers("axes").end());
  if (c.find("axes") == nullptr) axes = {0, 2, 3};
  if (axes.empty()) axes = axis_range(0, x->rank());
  const Expr mean = x.reduced(Reduction::mean, axes);
  return ((x - mean) / (variance(x, mean, axes).apply(MapOp::sqrt) + c.real("epsilon", 1e-9F))).to(c.input(0)->dtype());
}

Value* lp_norm(const Call& c) {
  const Expr x = Expr(c.b, c.input(0)).widened();
  const int64_t p = c.integer("p", 2);
  check_model(p == 1 || p == 2, "expected p to be 1 or 2, got {}", p);
  Expr norm = (p == 1 ? x.apply(MapOp::abs) : x * x).reduced(Reduction::sum, c.integer("axis", -1));
  if (p == 2) norm = norm.apply(MapOp::sqrt);
  return is_equal(norm, x.number(0)).choose(x.number(0), x / norm).to(c.input(0)->dtype());
}

Value* response_norm(const Call& c) {
  const int64_t size = c.positive("size");
  const float alpha = c.real("alpha", 1e-4F) / static_cast<float>(size);
  Value* x = Expr(c.b, to_channels_last(c.b, c.input(0))).widened();
  Value* y = local_response_norm(c.b, x, (size - 1) / 2, size / 2, c.real("bias", 1), alpha, c.real("beta", 0.75F));
  return to_channels_first(c.b, cast(c.b, y, c.input(0)->dtype()));
}

constexpr Mapping kMappings[] = {
    {"BatchNormalization", 7, batch_norm},
    {"GroupNormalization", 18, group_norm},
    {"Hardmax", 1, hardmax},
    {"InstanceNormalization", 1, instance_norm},
    {"LRN", 1, response_norm},
    // ONNX Runtime wrote it into the default domain before opset 17 had it.
    {"LayerNormalization", 1, layer_norm},
    {"LogSoftmax", 1, softmax_of<true>},
    {"LpNormalization", 1, lp_norm},
    {"MeanVarianceNormalization", 9, mean_variance_norm},
    {"RMSNormalization", 23, rms_norm},
    {"SimplifiedLayerNormalization", 1, rms_norm},
    {"Softmax", 1, softmax_of<false>},
    {"SimplifiedLayerNormalization", 1, rms_norm, kMicrosoft},
};

}  // namespace

Value* along_softmax_axis(Expr x, int64_t axis, int64_t opset, FunctionRef<Value*(Expr, int)> apply) {
  const int first = normalize_axis(axis, x->rank());
  if (opset >= 13) return apply(x, first);
  SymShape merged(x->shape().begin(), x->shape().begin() + first);
  merged.push_back(count_between(x->shape(), first, x->rank()));
  return reshape(*x.b, apply(x.shaped(merged), first), x->shape());
}

Mappings normalization_mappings() { return kMappings; }

}  // namespace proa::onnx
