#include "ir/fold.h"

#include <numeric>

#include "core/half.h"
#include "ir/builder.h"
#include "ir/effort.h"
#include "ir/ops/map.h"
#include "ir/ops/movement.h"
#include "ir/ops/pool.h"
#include "ir/ops/reduce.h"
#include "ir/ops/sizes.h"

namespace proa {
namespace {

// A constant may grow by this much when it is folded; more is computed on each run instead.
constexpr size_t kMostFoldedGrowth = size_t{16} << 20U;

bool widens_weights(const Op& op, const Values& inputs) {
  const Map* map = op.as<Map>();
  return map != nullptr && map->op == MapOp::dequantize && inputs[0]->rank() > 1;
}

// The multiplications, or a pool's taps.
double count_arithmetic(const Op& op, const Values& inputs, const TensorTypes& outputs) {
  if (outputs.empty()) return 0;
  Value result = {outputs[0]};
  const auto* pool = op.as<Pool>();
  if (pool == nullptr) return static_cast<double>(count_macs({op, inputs, {&result}}, BoundSizes()));
  auto taps = static_cast<double>(result.count().value());
  for (const WindowAxis& axis : pool->window) taps *= static_cast<double>(axis.size);
  return taps;
}

// Weights are widened and scaled by the million, which takes the reference meaning several times longer than loading.
bool try_quickly(const Op& op, std::span<const Tensor> inputs, const Tensor& output) {
  const Map* map = op.as<Map>();
  if (map == nullptr || output.dtype() != DType::f32 || inputs[0].shape() != output.shape()) return false;
  const auto result = output.elements<float>();
  if (map->op == MapOp::cast && inputs[0].dtype() == DType::f16) {
    std::ranges::transform(inputs[0].elements<const Float16>(), result.begin(),
                           [](Float16 x) { return static_cast<float>(x); });
    return true;
  }
  if (map->op != MapOp::mul || inputs[1].rank() != output.rank() || result.empty() ||
      inputs[1].shape().count(1, output.rank()) != 1)
    return false;
  const float* source = inputs[0].elements<const float>().data();
  const int64_t run = output.count() / inputs[1].count();
  float* target = result.data();
  for (const float factor : inputs[1].elements<const float>()) {
    target = std::transform(source, source + run, target, [&](float x) { return x * factor; });
    source += run;
  }
  return true;
}

// Attributes may hold symbols even where the inputs and the output shapes do not.
bool try_reference(const Op& op, std::span<const Tensor> inputs, std::span<const Tensor> outputs) {
  if (std::ranges::all_of(outputs, [](const Tensor& output) { return output.count() == 0; })) return true;
  try {
    op.reference({inputs, outputs, BoundSizes()});
    return true;
  } catch (const SizeNotBound&) {
    return false;
  }
}

std::optional<Dim> apply(MapOp op, DType dtype, std::span<const Dim> x) {
  const bool is_bool = dtype == DType::boolean;
  switch (op) {
    case MapOp::cast: return is_bool ? 1 - equal(x[0], 0) : x[0];
    case MapOp::neg: return -x[0];
    case MapOp::abs: return max(x[0], -x[0]);
    case MapOp::add: return x[0] + x[1];
    case MapOp::sub: return x[0] - x[1];
    case MapOp::mul: return x[0] * x[1];
    case MapOp::min: return min(x[0], x[1]);
    case MapOp::max: return max(x[0], x[1]);
    case MapOp::floor_div: return floor_div(x[0], x[1]);
    case MapOp::mod: return floor_mod(x[0], x[1]);
    case MapOp::div:
      if (x[1].bounds().low < 0) return std::nullopt;
      if (const auto quotient = exact_div(x[0], x[1])) return quotient;
      return floor_div(max(x[0], 0), x[1]) - floor_div(max(-x[0], 0), x[1]);
    case MapOp::equal: return equal(x[0], x[1]);
    case MapOp::less: return less(x[0], x[1]);
    case MapOp::less_equal: return 1 - less(x[1], x[0]);
    case MapOp::select: return select(x[0], x[1], x[2]);
    case MapOp::bit_not: return is_bool ? std::optional(1 - x[0]) : std::nullopt;
    case MapOp::bit_and: return is_bool ? std::optional(min(x[0], x[1])) : std::nullopt;
    case MapOp::bit_or: return is_bool ? std::optional(max(x[0], x[1])) : std::nullopt;
    default: return std::nullopt;
  }
}

std::optional<SymShape> fold_map(const Map& map, const Values& inputs, const std::vector<SymShape>& elements,
                                 const Shape& shape, DType dtype) {
  SymShape result;
  Shape index = Shape::filled(shape.rank(), 0);
  for (int64_t left = shape.count(); left > 0; --left, advance(index, shape)) {
    SymShape operands;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Shape strides = broadcast_strides(to_known(inputs[i]->shape()).value(), shape.rank());
      operands.push_back(elements[i][dot(index, strides)]);
    }
    const auto value = apply(map.op, dtype, operands);
    if (!value) return std::nullopt;
    result.push_back(*value);
  }
  return result;
}

std::optional<SymShape> fold_reduce(const Reduce& reduce, const SymShape& elements, const Shape& shape) {
  if (shape.count() != 1 || elements.empty()) return std::nullopt;
  const auto combine = [&](auto binary) {
    return SymShape{std::accumulate(elements.begin() + 1, elements.end(), elements[0], binary)};
  };
  switch (reduce.kind) {
    case Reduction::sum: return combine(std::plus<Dim>());
    case Reduction::product: return SymShape{product(elements)};
    case Reduction::min: return combine([](Dim a, Dim b) { return min(a, b); });
    case Reduction::max: return combine([](Dim a, Dim b) { return max(a, b); });
    default: return std::nullopt;
  }
}

// Moves numbered tokens in place of the sizes, and sees where they land.
std::optional<SymShape> fold_rearrangement(const Op& op, const Values& inputs, const std::vector<SymShape>& elements,
                                           const Shape& shape) {
  const bool all_are_data = op.as<Concat>() != nullptr || op.as<Pad>() != nullptr;
  SymShape pool;
  std::vector<Tensor> tensors;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (i > 0 && !all_are_data) {
      if (!inputs[i]->is_constant()) return std::nullopt;
      tensors.push_back(inputs[i]->constant.aligned());
      continue;
    }
    const auto tokens = tensors.emplace_back(DType::i64, to_known(inputs[i]->shape()).value()).elements<int64_t>();
    std::iota(tokens.begin(), tokens.end(), static_cast<int64_t>(pool.size()));
    pool.insert(pool.end(), elements[i].begin(), elements[i].end());
  }
  const Tensor moved(DType::i64, shape);
  if (!try_reference(op, tensors, {&moved, 1})) return std::nullopt;
  SymShape result;
  for (const int64_t token : moved.elements<int64_t>()) result.push_back(pool.at(token));
  return result;
}

}  // namespace

std::optional<std::vector<Tensor>> fold_constants(const Op& op, const Values& inputs, const TensorTypes& outputs,
                                                  LoadBudget& budget) {
  const auto is_variable = [](const Value* input) { return input != nullptr && !input->is_constant(); };
  if (op.as<Sizes>() != nullptr || std::ranges::any_of(inputs, is_variable) || widens_weights(op, inputs))
    return std::nullopt;

  size_t read_bytes = 0;
  for (const Value* input : inputs) read_bytes += input != nullptr ? input->constant.byte_size() : 0;
  std::vector<Shape> shapes;
  size_t written_bytes = 0;
  for (const TensorType& type : outputs) {
    const auto shape = to_known(type.shape);
    if (!shape) return std::nullopt;
    if (is_view(op)) return std::vector{inputs[0]->constant.reinterpreted(type.dtype, *shape)};
    written_bytes += byte_size(type.dtype, shapes.emplace_back(*shape).count());
    if (written_bytes > kMostFoldedGrowth + 2 * read_bytes) return std::nullopt;
  }
  const auto bytes = static_cast<double>(op.rearranges() ? written_bytes : std::max(read_bytes, written_bytes));
  if (!budget.take_folding(bytes + count_arithmetic(op, inputs, outputs))) return std::nullopt;

  std::vector<Tensor> results;
  for (const TensorType& type : outputs) results.emplace_back(type.dtype, shapes[results.size()]);
  std::vector<Tensor> arguments;
  for (const Value* input : inputs) arguments.push_back(input != nullptr ? input->constant.aligned() : Tensor());
  if (!(results.size() == 1 && try_quickly(op, arguments, results[0])) && !try_reference(op, arguments, results))
    return std::nullopt;
  return results;
}

std::optional<SymShape> fold_sizes(const Op& op, const Values& inputs, const TensorTypes& outputs) {
  if (inputs.empty() || outputs.size() != 1) return std::nullopt;
  const DType dtype = outputs[0].dtype;
  if (dtype != DType::i64 && dtype != DType::i32 && dtype != DType::boolean) return std::nullopt;
  const auto shape = to_known(outputs[0].shape);
  if (!shape || shape->count() > kMostSymbolicElements) return std::nullopt;
  std::vector<SymShape> elements;
  for (const Value* input : inputs) {
    auto known = input != nullptr ? symbolic_elements(input) : std::nullopt;
    if (!known) return std::nullopt;
    elements.push_back(std::move(*known));
  }

  if (op.rearranges()) return fold_rearrangement(op, inputs, elements, *shape);
  try {
    if (const Map* map = op.as<Map>()) return fold_map(*map, inputs, elements, *shape, dtype);
    if (const auto* reduce = op.as<Reduce>()) return fold_reduce(*reduce, elements[0], *shape);
  } catch (const Error&) {
    return std::nullopt;  // What overflows as a size may still wrap as a tensor.
  }
  return std::nullopt;
}

}  // namespace proa
