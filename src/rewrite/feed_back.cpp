#include "rewrite/feed_back.h"

#include <utility>

#include "core/text.h"
#include "ir/build.h"

namespace proa {
namespace {

std::string_view dim_name(const Port& port, size_t axis) {
  return axis < port.dim_names.size() ? port.dim_names[axis] : std::string_view();
}

Dim initial_size(const Module& module, std::string_view name, Dim before, Dim after) {
  if (before.is_known()) return before;
  if (after.is_known()) return after;
  if (after != before && less(after, before) == 0) return 0;
  // The exporter's name for a size is the only clue to which input it follows.
  for (size_t index = 0; index < module.inputs.size() && !name.empty(); ++index) {
    const SymShape& shape = module.graph.inputs[index]->shape();
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (dim_name(module.inputs[index], axis) == name) return shape[axis];
    }
  }
  if (name.find("past") != std::string_view::npos) return 0;
  const bool has_batch = !module.inputs.empty() && module.graph.inputs[0]->rank() > 0;
  return has_batch && !module.graph.inputs[0]->dim(0).is_known() ? module.graph.inputs[0]->dim(0) : 1;
}

// Takes a port out of the list, and moves its value behind all others.
Port retire(std::vector<Port>& ports, Values& values, size_t index) {
  const auto offset = static_cast<ptrdiff_t>(index);
  Port port = std::move(ports[index]);
  ports.erase(ports.begin() + offset);
  std::rotate(values.begin() + offset, values.begin() + offset + 1, values.end());
  return port;
}

// A key-value cache, [batch, heads, tokens, size], is kept with its tokens before its heads, so that new ones go at its
// end. Attention reads either order.
void put_tokens_first(Module& module, State& state, Value*& before, Value*& after) {
  const auto* concat = after->made_by<Concat>();
  if (concat == nullptr || concat->axis != 2 || after->rank() != 4 || after->producer->inputs[0] != before ||
      state.initial)
    return;
  if (std::ranges::count(after->producer->inputs, before) > 1) return;
  const Permutation swap = {0, 2, 1, 3};
  Graph& graph = module.graph;
  Builder b(module, graph);
  b.origins = after->producer->origins;
  b.insert_before(after->producer->position);
  SymShape shape = before->shape();
  std::swap(shape[1], shape[2]);
  Values parts = {graph.add_value({before->dtype(), shape})};
  for (Value* part : std::span(after->producer->inputs).subspan(1)) parts.push_back(transpose(b, part, swap));
  Value* grown = b.emit(Concat{1}, parts);
  graph.replace_uses(std::exchange(after, grown), transpose(b, grown, swap));
  b.insert_before(graph.nodes.begin());
  graph.replace_uses(std::exchange(before, parts[0]), transpose(b, parts[0], swap));
  std::swap(state.zeros[1], state.zeros[2]);
  state.is_appended_to = true;
}

}  // namespace

void feed_back(Module& module, const std::map<std::string, std::string>& output_to_input) {
  Values& inputs = module.graph.inputs;
  Values outputs = module.graph.outputs();
  std::vector<Port> retired;
  for (const auto& [output, input] : output_to_input) {
    retire(module.outputs, outputs, find_port(module.outputs, output, "output"));
    retired.push_back(retire(module.inputs, inputs, find_port(module.inputs, input, "input")));
    if (outputs.back()->dtype() != inputs.back()->dtype() || outputs.back()->rank() != inputs.back()->rank()) {
      fail(Status::invalid_argument, "state: output {} is {}, but input {} is {}", quote(output),
           to_string(outputs.back()->type), quote(input), to_string(inputs.back()->type));
    }
  }
  for (size_t index = 0; index < retired.size(); ++index) {
    Value*& before = inputs[inputs.size() - retired.size() + index];
    Value*& after = outputs[outputs.size() - retired.size() + index];
    State& state = module.states.emplace_back(State{retired[index].default_value});
    for (int axis = 0; axis < before->rank(); ++axis) {
      state.zeros.push_back(initial_size(module, dim_name(retired[index], axis), before->dim(axis), after->dim(axis)));
    }
    if (std::ranges::count(outputs, after) == 1 && std::ranges::count(outputs, before) == 0)
      put_tokens_first(module, state, before, after);
  }
  module.graph.set_outputs(std::move(outputs));
}

}  // namespace proa
