#include "import/tflite/scope.h"

#include "core/text.h"
#include "import/tflite/complex.h"
#include "import/tflite/constant.h"
#include "import/tflite/ports.h"
#include "import/tflite/quantization.h"

namespace proa::tflite {

void check_supported(const FileTensor& tensor) {
  if (tensor.type.dtype == DType::none) {
    fail(Status::unsupported, "tensor {} has the unsupported type {}", quote(tensor.name), tensor.type.name);
  }
  if (!tensor.unsupported.empty()) {
    fail(Status::unsupported, "tensor {} has {}, which is not supported", quote(tensor.name), tensor.unsupported);
  }
}

Scope::Scope(Importer& importer, Builder& b, size_t subgraph, Variables& variables)
    : importer_(importer),
      b_(b),
      subgraph_(subgraph),
      graph_(importer.file().subgraph(subgraph)),
      variables_(variables),
      values_(graph_.tensors.size()) {}

Values Scope::run(const Values& inputs, std::span<const int32_t> wanted) {
  check_model(inputs.size() == graph_.inputs.size(), "subgraph {} takes {} inputs, but is given {}", subgraph_,
              graph_.inputs.size(), inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] != nullptr) assign(graph_.inputs[i], inputs[i]);
  }
  // Each use of a subgraph takes time for its tensors too, even if it has few operators.
  constexpr int64_t kTensorsPerNode = 16;
  b_.module().budget.add_nodes(1 +
                               std::max(std::ssize(graph_.operators), std::ssize(graph_.tensors) / kTensorsPerNode));
  const std::vector<int> caller = b_.origins;
  const bool is_main = caller.empty() && &b_.graph() == &b_.module().graph;
  const int first_origin = importer_.first_origin(subgraph_);
  for (const size_t index : importer_.needed_operators(subgraph_, wanted)) {
    const int origin = first_origin + static_cast<int>(index);
    b_.origins = {origin};
    try {
      lower(graph_.operators[index]);
    } catch (const LimitExceeded&) {
      throw;
    } catch (const Error& error) {
      // A bad value among constants is a fault of the file.
      const Status status = error.status() == Status::invalid_argument ? Status::invalid_model : error.status();
      fail(status, "{}: {}", b_.module().describe(origin), error.what());
    }
    for (const int32_t output : graph_.operators[index].outputs) {
      if (!is_main || tensor(output).is_resource() || value(output)->is_constant()) continue;
      b_.module().tensors.push_back({tensor_name(graph_, output), origin});
    }
  }
  b_.origins = caller;
  Values results;
  for (const int32_t index : wanted) results.push_back(cast(b_, value(index), unpacked(value(index)->dtype())));
  return results;
}

const FileTensor& Scope::tensor(int32_t index) const {
  check_model(index >= 0 && index < std::ssize(graph_.tensors), "there is no tensor {}", index);
  return graph_.tensors[index];
}

Value*& Scope::variable(int32_t index) {
  const auto found = variables_.find(importer_.variable_of_tensor(subgraph_, index));
  if (found == variables_.end()) fail(Status::unsupported, "an initializer may not use variable tensors");
  return found->second;
}

Value* Scope::value(int32_t index) {
  const FileTensor& source = tensor(index);
  if (values_[index] != nullptr) return values_[index];
  check_supported(source);
  if (source.is_variable) return variable(index);
  if (source.data.empty() && !source.sparsity && source.declared_shape().count() > 0) {
    fail(Status::invalid_model, "tensor {} is read before anything gives it a value", quote(source.name));
  }
  return values_[index] = b_.constant(read_constant(source, b_.module().budget));
}

void Scope::update(int32_t index, Value* value) {
  if (!tensor(index).is_variable) {
    fail(Status::invalid_model, "expected the state {} to be a variable tensor", quote(tensor(index).name));
  }
  (values_[index] != nullptr ? values_[index] : variable(index)) = value;
}

void Scope::assign(int32_t index, Value* value) {
  const FileTensor& target = tensor(index);
  check_supported(target);
  if (unpacked(value->dtype()) != unpacked(target.type.dtype)) {
    fail(Status::invalid_model, "tensor {} is declared as {}, but is given {}", quote(target.name), target.type.name,
         dtype_name(value->dtype()));
  }
  values_[index] = value;
}

Values Scope::apply(const FileOperator& op, const Lowering& lowering, Values inputs) {
  const Operation operation(*this, op, std::move(inputs));
  const auto* single = std::get_if<Lowering::Single>(&lowering.lower);
  Values results =
      single != nullptr ? Values{(*single)(operation)} : std::get<Lowering::Multiple>(lowering.lower)(operation);
  check_model(results.size() >= op.outputs.size(), "expected at most {} outputs, got {}", results.size(),
              op.outputs.size());
  results.resize(op.outputs.size());
  return results;
}

Values Scope::lower_by_parts(const FileOperator& op, const Lowering& lowering, const Values& inputs) {
  const auto lower_part = [&](Part part) {
    Values parts = inputs;
    for (size_t i = 0; i < parts.size(); ++i) {
      if (parts[i] != nullptr && tensor(op.inputs[i]).is_complex()) parts[i] = complex_part(b_, parts[i], part);
    }
    return apply(op, lowering, std::move(parts));
  };
  Values results = lower_part(Part::real);
  const Values imaginary = lower_part(Part::imaginary);
  for (size_t i = 0; i < results.size(); ++i) {
    if (tensor(op.outputs[i]).is_complex()) results[i] = make_complex(b_, results[i], imaginary[i]);
  }
  return results;
}

void Scope::lower(const FileOperator& op) {
  Values inputs;
  bool has_complex = false;
  for (const int32_t index : op.inputs) {
    inputs.push_back(index >= 0 ? value(index) : nullptr);
    has_complex = has_complex || (index >= 0 && tensor(index).is_complex());
  }
  for (const int32_t index : op.outputs) {
    check_supported(tensor(index));
    has_complex = has_complex || tensor(index).is_complex();
  }
  const Lowering& lowering = importer_.lowering(op);
  if (has_complex && lowering.complex == Lowering::Complex::refused) {
    fail(Status::unsupported, "complex tensors are not supported here");
  }
  const Values results = has_complex && lowering.complex == kByParts ? lower_by_parts(op, lowering, inputs)
                                                                     : apply(op, lowering, std::move(inputs));
  for (size_t i = 0; i < results.size(); ++i) {
    const FileTensor& target = tensor(op.outputs[i]);
    const bool quantizes = target.is_quantized() && is_float(results[i]->dtype());
    assign(op.outputs[i], quantizes ? quantize(b_, results[i], target) : results[i]);
  }
}

}  // namespace proa::tflite
