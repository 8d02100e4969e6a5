#include "ir/builder.h"

#include "ir/fold.h"
#include "ir/ops/sizes.h"

namespace proa {

Builder::Builder(Builder& parent, Graph& graph) : Builder(parent.module_, graph) {
  parent_ = &parent;
  origins = parent.origins;
}

Value* Builder::input(TensorType type) {
  for (const Dim dim : type.shape) {
    const auto symbol = dim.symbol();
    if (symbol && *symbol >= first_symbol_ && std::ranges::count(graph_.defines, *symbol) == 0) {
      graph_.defines.push_back(*symbol);
    }
  }
  return graph_.inputs.emplace_back(graph_.add_value(std::move(type)));
}

Value* Builder::constant(Tensor tensor) {
  constexpr size_t kSmall = 256;
  Value* value = graph_.add_value({tensor.dtype(), to_symbolic(tensor.shape())});
  value->constant = tensor.byte_size() <= kSmall ? tensor.aligned() : std::move(tensor);
  return value;
}

Value* Builder::sizes(SymShape values, const Shape& shape, DType dtype) {
  if (!std::ranges::all_of(values, &Dim::is_known)) return emit(Sizes{std::move(values), shape, dtype}, {});
  std::vector<int64_t> known;
  for (const Dim dim : values) known.push_back(dim.value());
  return constant(Tensor::of(dtype, shape, known));
}

Value* Builder::local(Value* value) {
  if (value == nullptr || value->graph == &graph_) return value;
  if (parent_ == nullptr) fail(Status::internal, "a value is used outside its graph");
  if (value->is_constant()) return constant(value->constant);
  if (const auto* held = value->made_by<Sizes>()) return emit(*held, {});
  Value*& inner = captured_[value];
  if (inner == nullptr) {
    captures_.push_back(parent_->local(value));
    inner = graph_.inputs.emplace_back(graph_.add_value(value->type));
  }
  return inner;
}

TensorTypes Builder::infer(const Op& op, Values& inputs) {
  std::vector<const TensorType*> input_types;
  for (Value*& input : inputs) {
    input = local(input);
    input_types.push_back(input != nullptr ? &input->type : nullptr);
  }
  Inference inference(std::move(input_types));
  TensorTypes types = op.infer(inference);
  for (const TensorType& type : types) {
    for (const Dim dim : type.shape) {
      if (dim.bounds().low >= 0) continue;
      inference.require_at_least(dim, 0, "an output size");
      // What a branch requires holds only when it is taken.
      if (&graph_ == &module_.graph) module_.sizes.assume_non_negative(dim);
    }
  }
  record(std::move(inference.requirements));
  return types;
}

Values Builder::insert(Op op, Values inputs, TensorTypes types) {
  module_.budget.add_primitive();
  Node* node = graph_.insert(position_, std::move(op), std::move(inputs), std::move(types));
  node->origins = origins;
  return node->outputs;
}

Values Builder::add(Op op, Values inputs) {
  TensorTypes types = infer(op, inputs);
  if (const auto results = fold_constants(op, inputs, types, module_.budget)) {
    Values constants;
    for (const Tensor& result : *results) constants.push_back(constant(result));
    return constants;
  }
  if (auto elements = fold_sizes(op, inputs, types)) {
    return {sizes(std::move(*elements), to_known(types[0].shape).value(), types[0].dtype)};
  }
  return insert(std::move(op), std::move(inputs), std::move(types));
}

Values Builder::add_defining(Op op, Values inputs, std::vector<SymbolId> defines) {
  TensorTypes types = infer(op, inputs);
  Values outputs = insert(std::move(op), std::move(inputs), std::move(types));
  std::prev(position_)->defines = std::move(defines);
  return outputs;
}

SymShape Builder::define_symbols(Value* value, const std::string& name, IntegerRange bounds) {
  check_model(is_integer(value->dtype()) || value->dtype() == DType::boolean, "expected integer sizes, got {}",
              dtype_name(value->dtype()));
  if (auto elements = symbolic_elements(value)) return std::move(*elements);
  const int64_t count = value->count().value();
  check_model(count <= kMostSymbolicElements, "expected a short list of sizes, got {} of them", count);
  SymShape dims;
  std::vector<SymbolId> symbols;
  for (int64_t index = 0; index < count; ++index) {
    symbols.push_back(module_.sizes.symbol_count());
    dims.push_back(module_.sizes.new_symbol(fmt::format("{}{}", name, symbols.back()), bounds));
  }
  if (count > 0) add_defining(ReadSizes{}, {value}, std::move(symbols));
  return dims;
}

SymShape Builder::read_sizes(Value* value) {
  const IntegerRange range = integer_range(value->dtype());
  return define_symbols(value, "value",
                        {std::max(range.low, -ReadSizes::kLimit), std::min(range.high, ReadSizes::kLimit)});
}

Dim Builder::read_count(Value* value, const std::string& name) {
  return define_symbols(value, name, {0, SizeTable::kLargestSize}).at(0);
}

void Builder::require_equal(Dim actual, Dim expected, std::string_view what) {
  Inference inference;
  inference.require_equal(actual, expected, what);
  record(std::move(inference.requirements));
}

void Builder::require_at_least(Dim actual, Dim least, std::string_view what) {
  Inference inference;
  inference.require_at_least(actual, least, what);
  record(std::move(inference.requirements));
}

void Builder::record(std::vector<Requirement> requirements) {
  for (Requirement& requirement : requirements) {
    requirement.origin = origins.empty() ? -1 : origins[0];
    graph_.requirements.push_back(std::move(requirement));
  }
}

std::optional<SymShape> symbolic_elements(const Value* value) {
  if (const auto* held = value->made_by<Sizes>()) return held->values;
  if (!value->is_constant() || is_float(value->dtype()) || value->constant.count() > kMostSymbolicElements) {
    return std::nullopt;
  }
  const std::vector<int64_t> elements = value->constant.to_ints();
  return SymShape(elements.begin(), elements.end());
}

}  // namespace proa
