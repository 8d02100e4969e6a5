#include "exec/context.h"

#include <random>

#include "core/float_mode.h"

namespace proa {

Context::Context(const Module& module, const Program& program, PlanCache& plans, int threads)
    : execution_{module, plans, Team(threads), std::vector(module.sizes.symbol_count(), BoundSizes::kUndefined)},
      frame_(program),
      states_(module.states.size()) {}

void Context::observe(Observer* observer) {
  execution_.watch = observer != nullptr ? std::make_unique<Watch>(*observer) : nullptr;
  execution_.team = Team(execution_.team.size(), observer != nullptr ? &execution_.watch->log() : nullptr);
}

std::span<const Shape> Context::run(std::span<const TensorRef> inputs, OutputSink sink, Interrupt* interrupt) {
  const RunningClaim claim;
  const FloatMode flushing(FloatMode::kFlushing);
  execution_.interrupt = interrupt;
  if (!execution_.watch) return run_graph(inputs, sink);
  std::span<const Shape> shapes;
  execution_.watch->run([&] { shapes = run_graph(inputs, sink); });
  return shapes;
}

std::span<const Shape> Context::run_graph(std::span<const TensorRef> inputs, OutputSink sink) {
  if (states_.empty()) {
    const auto shapes = frame_.run(execution_, inputs, sink);
    if (execution_.interrupt != nullptr) execution_.interrupt->commit();
    return shapes;
  }

  const Module& module = execution_.module;
  arguments_.assign(inputs.begin(), inputs.end());
  for (size_t index = 0; index < states_.size(); ++index) {
    const StateMemory& state = states_[index];
    arguments_.push_back(has_state_ ? TensorRef{state.current.data(), state.shape} : initial_state(index, inputs));
  }
  const size_t returned = module.outputs.size();
  const auto shapes = frame_.run(execution_, arguments_, [&](size_t index, size_t bytes) -> void* {
    if (index < returned) return sink(index, bytes);
    StateMemory& state = states_[index - returned];
    // What is there is only overwritten with itself, so a run that fails still leaves the state as it was.
    state.grew_in_place = module.states[index - returned].is_appended_to && state.shape[0] == 1 && bytes > 0 &&
                          bytes <= state.current.capacity();
    if (state.grew_in_place) return state.current.data();
    Buffer& next = state.next;
    const bool grows =
        (next.capacity() > 0 || module.states[index - returned].is_appended_to) && bytes > next.capacity();
    return next.reserve(grows ? bytes + bytes / 2 : bytes);
  });

  for (size_t index = 0; index < states_.size(); ++index) {
    const SymShape& declared = module.graph.inputs[inputs.size() + index]->shape();
    if (fits_shape(declared, shapes[returned + index])) continue;
    fail(Status::invalid_argument, "expected the next state to have shape {}, got {}", to_string(declared),
         to_string(shapes[returned + index]));
  }
  if (execution_.interrupt != nullptr) execution_.interrupt->commit();
  for (size_t index = 0; index < states_.size(); ++index) {
    if (!states_[index].grew_in_place) std::swap(states_[index].current, states_[index].next);
    if (module.states[index].is_appended_to) states_[index].next = {};
    states_[index].shape = shapes[returned + index];
  }
  has_state_ = true;
  return shapes.first(returned);
}

TensorRef Context::initial_state(size_t index, std::span<const TensorRef> inputs) {
  const Module& module = execution_.module;
  const Tensor& initial = module.states[index].initial;
  StateMemory& state = states_[index];
  if (module.states[index].starts_at_random) {
    std::random_device entropy;
    const uint64_t start = std::uniform_int_distribution<uint64_t>()(entropy);
    return {std::memcpy(state.current.reserve(sizeof start), &start, sizeof start), initial.shape()};
  }
  if (initial) return {initial.bytes(), initial.shape()};
  state.shape = initial_state_shape(module, index, inputs);
  const size_t bytes = byte_size(module.graph.inputs[inputs.size() + index]->dtype(), state.shape.count());
  std::memset(state.current.reserve(bytes), 0, bytes);
  return {state.current.data(), state.shape};
}

size_t Context::held_bytes() const {
  size_t bytes = frame_.held_bytes() + execution_.queues.held_bytes();
  for (const StateMemory& state : states_) bytes += state.current.capacity() + state.next.capacity();
  return bytes;
}

bool fits_shape(const SymShape& declared, std::span<const int64_t> actual) {
  return std::ranges::equal(declared, actual, [](Dim dim, int64_t size) {
    return dim.is_known() ? dim == size : size >= 0 && size <= SizeTable::kLargestSize;
  });
}

Shape initial_state_shape(const Module& module, size_t state, std::span<const TensorRef> inputs) {
  if (module.states[state].initial) return module.states[state].initial.shape();
  Shape shape;
  for (const Dim dim : module.states[state].zeros) {
    shape.push_back(dim.is_known() ? dim.value() : 0);
    for (size_t index = 0; index < inputs.size() && !dim.is_known(); ++index) {
      const SymShape& declared = module.graph.inputs[index]->shape();
      const auto axis = std::ranges::find(declared, dim);
      if (axis != declared.end()) shape.back() = inputs[index].shape[axis - declared.begin()];
    }
  }
  return shape;
}

}  // namespace proa
