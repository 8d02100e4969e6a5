#include "schedule/work.h"

#include "ir/attributes.h"
#include "ir/effort.h"

namespace proa {

Work Work::of(const Task& task, const BoundSizes& sizes) {
  std::string operation;
  for (const Node* node : task.nodes) {
    operation += (operation.empty() ? "" : "; ") + to_string(node->op);
    for (const Value* input : node->inputs) {
      if (input == nullptr) continue;
      const bool is_packed_weight = input->producer == nullptr && std::ranges::count(task.inputs, input) == 0;
      operation += " " + (is_packed_weight ? to_string(input->type) : dtype_name(input->dtype()));
    }
  }
  std::string shapes;
  for (const Value* input : task.inputs) shapes += bound_type(*input, sizes) + " ";
  shapes += "->";
  for (const Value* output : task.nodes.back()->outputs) shapes += " " + bound_type(*output, sizes);
  return {task.backend,
          {std::string(task.kernel), std::move(operation), task.threads},
          std::move(shapes),
          task.backend->estimate(task.nodes, sizes, task.threads)};
}

Work Work::of(const Backend& backend, Transfer transfer, size_t bytes) {
  constexpr std::array kNames = {"run", "upload", "download"};
  const Link link = backend.device()->link();
  return {&backend,
          {kNames.at(static_cast<size_t>(transfer)), "transfer", 1},
          fmt::format("uint8[{}]", bytes),
          transfer == Transfer::run ? link.per_run : link.per_byte * static_cast<double>(bytes)};
}

}  // namespace proa
