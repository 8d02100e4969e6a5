// An application's operators.

#include "api/c_handles.h"

using namespace proa;

namespace {

using Operand = CustomOperator::Operand;

// Calls `function` on a view of the operands, and returns the outputs as it left them.
std::vector<proa_tensor> call_with_view(const std::string& op, const NamedAttributes& attributes,
                                        std::span<const Operand> inputs, std::span<const Operand> outputs,
                                        FunctionRef<proa_error*(proa_node*)> function) {
  const std::vector<proa_attribute> views = view_attributes(attributes);
  std::vector<proa_tensor> given(inputs.size());
  std::vector<proa_tensor> results(outputs.size());
  std::ranges::transform(inputs, given.begin(), view_operand);
  std::ranges::transform(outputs, results.begin(), view_operand);
  proa_node node = {op.c_str(), views.data(), views.size(), given.data(), given.size(), results.data(), results.size()};
  check_callback(function(&node));
  return results;
}

Operand accept_inferred(const proa_tensor& tensor) {
  if (tensor.dtype > PROA_UINT4 || tensor.rank < 0 || tensor.rank > kMaxRank) {
    fail(Status::invalid_argument, "an output was inferred with type {} and rank {}", static_cast<int>(tensor.dtype),
         tensor.rank);
  }
  return {static_cast<DType>(tensor.dtype), Shape(std::span(tensor.shape, tensor.rank))};
}

}  // namespace

proa_error* proa_error_create(proa_status status, const char* message) {
  const bool is_known = status >= PROA_INVALID_ARGUMENT && status <= PROA_QUEUE_FULL;
  return guarded(
      [&] { throw Error(is_known ? static_cast<Status>(status) : Status::internal, required(message, "message")); });
}

const proa_attribute* proa_node_attribute(const proa_node* node, const char* name) {
  for (const proa_attribute& attribute : std::span(node->attributes, node->attribute_count)) {
    if (std::string_view(attribute.name) == name) return &attribute;
  }
  return nullptr;
}

proa_error* proa_options_add_operator(proa_options* options, const proa_operator* op) {
  return guarded([&] {
    const auto release = required(op, "op")->release;
    const std::shared_ptr<void> user(op->user, release != nullptr ? release : [](void*) {});
    const std::string name = required(op->name, "name");
    auto definition = std::make_shared<CustomOperator>();
    definition->run = [name, user, run = required(op->run, "run")](const auto& attributes, auto inputs, auto outputs) {
      call_with_view(name, attributes, inputs, outputs, [&](proa_node* node) { return run(user.get(), node); });
    };
    if (op->infer != nullptr) {
      definition->infer = [name, user, infer = op->infer](const auto& attributes, auto inputs, auto outputs) {
        const auto inferred =
            call_with_view(name, attributes, inputs, outputs, [&](proa_node* node) { return infer(user.get(), node); });
        std::ranges::transform(inferred, outputs.begin(), accept_inferred);
      };
    }
    required(options, "options")->settings.objects().import.operators[name] = std::move(definition);
  });
}
