#include "ir/ops/custom.h"

namespace proa {
namespace {

using Operands = std::vector<CustomOperator::Operand>;

Operands operands_of(std::span<const Tensor> tensors) {
  Operands operands;
  for (const Tensor& tensor : tensors) operands.push_back({tensor.dtype(), tensor.shape(), tensor.bytes()});
  return operands;
}

}  // namespace

void Custom::reference(const Evaluation& run) const {
  Operands results = operands_of(run.outputs);
  definition->run(attributes, operands_of(run.inputs), results);
  // Kernels rely on a bool being 0 or 1.
  for (const Tensor& output : run.outputs) {
    if (output.dtype() != DType::boolean) continue;
    for (std::byte& truth : std::span(output.bytes(), output.byte_size())) truth = std::byte(truth != std::byte{0});
  }
}

TensorTypes CustomSizes::infer(Inference&) const {
  int64_t count = 0;
  for (const TensorType& output : custom.outputs) count += output.rank();
  return {{DType::i64, {count}}};
}

void CustomSizes::reference(const Evaluation& run) const {
  Operands results(custom.outputs.size());
  custom.definition->infer(custom.attributes, operands_of(run.inputs), results);
  std::vector<int64_t> sizes;
  for (size_t index = 0; index < results.size(); ++index) {
    const auto& [dtype, shape, data] = results[index];
    const TensorType& promised = custom.outputs[index];
    const auto fits = [](Dim dim, int64_t size) { return size >= 0 && (dim == -1 || dim == size); };
    if (dtype != promised.dtype || !std::ranges::equal(promised.shape, shape, fits)) {
      fail(Status::invalid_argument, "output {} was inferred as {} while loading, and now as {}{}", index,
           to_string(promised), dtype_name(dtype), to_string(shape));
    }
    sizes.insert(sizes.end(), shape.begin(), shape.end());
  }
  run.outputs[0].store(sizes);
}

CustomOperator::Operand describe_operand(const Value* value, Tensor& keeper) {
  if (value == nullptr) return {};
  Shape shape;
  for (const Dim dim : value->shape()) shape.push_back(dim.is_known() ? dim.value() : -1);
  if (value->is_constant()) keeper = value->constant.aligned();
  return {value->dtype(), shape, keeper.bytes()};
}

Values build_custom(Builder& b, std::shared_ptr<const CustomOperator> definition, NamedAttributes attributes,
                    const Values& inputs, size_t output_count) {
  Custom custom = {std::move(definition), std::move(attributes), {}};
  check_model(output_count > 0, "expected an output");
  if (!custom.definition->infer) {
    check_model(!inputs.empty() && inputs[0] != nullptr, "expected an input, for the outputs to be like it");
    custom.outputs.assign(output_count, inputs[0]->type);
    return b.add(std::move(custom), inputs);
  }

  std::vector<Tensor> constants(inputs.size());
  Operands given;
  for (const Value* input : inputs) given.push_back(describe_operand(input, constants[given.size()]));
  Operands results(output_count);
  custom.definition->infer(custom.attributes, given, results);
  bool has_free_sizes = false;
  for (const auto& [dtype, shape, data] : results) {
    if (dtype == DType::none)
      fail(Status::invalid_argument, "no type was inferred for output {}", custom.outputs.size());
    SymShape& dims = custom.outputs.emplace_back(TensorType{dtype}).shape;
    for (const int64_t size : shape) dims.emplace_back(std::max<int64_t>(size, -1));
    has_free_sizes = has_free_sizes || std::ranges::count(dims, -1) > 0;
  }
  if (has_free_sizes) {
    const SymShape sizes = b.read_sizes(b.emit(CustomSizes{custom}, inputs));
    auto size = sizes.begin();
    for (TensorType& output : custom.outputs) {
      for (Dim& dim : output.shape) {
        if (dim == -1) dim = *size;
        ++size;
      }
    }
  }
  return b.add(std::move(custom), inputs);
}

}  // namespace proa
