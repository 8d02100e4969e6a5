#pragma once

#include "exec/frame.h"

namespace proa {

// One request's working memory, and a streaming model's state.
class Context {
 public:
  Context(const Module& module, const Program& program, PlanCache& plans, int threads);

  // The inputs have the model's types and pass fits_shape. Returns the outputs' shapes, which are valid until
  // the next run. State changes only if the run succeeds.
  std::span<const Shape> run(std::span<const TensorRef> inputs, OutputSink sink, Interrupt* interrupt = nullptr);
  void reset() { has_state_ = false; }
  size_t held_bytes() const;
  Queues& queues() { return execution_.queues; }
  // As the last run left them.
  std::span<const int64_t> symbols() const { return execution_.symbols; }
  // Replaces the observer, which is borrowed; null leaves none.
  void observe(Observer* observer);

 private:
  struct StateMemory {
    Buffer current;
    Buffer next;
    Shape shape;
    bool grew_in_place = false;
  };
  std::span<const Shape> run_graph(std::span<const TensorRef> inputs, OutputSink sink);
  TensorRef initial_state(size_t index, std::span<const TensorRef> inputs);

  Execution execution_;
  Frame frame_;
  std::vector<StateMemory> states_;
  std::vector<TensorRef> arguments_;
  bool has_state_ = false;
};

// Whether a shape has the declared rank and fixed sizes.
bool fits_shape(const SymShape& declared, std::span<const int64_t> actual);

// The shape of a state before the first run. Its free sizes follow the inputs.
Shape initial_state_shape(const Module& module, size_t state, std::span<const TensorRef> inputs);

}  // namespace proa
