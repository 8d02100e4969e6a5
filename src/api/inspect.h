#pragma once

#include "api/model.h"

namespace proa {

struct Inspection {
  // What became of one node of the file.
  struct Placement {
    const Step* step = nullptr;  // null where it was folded away
    int64_t macs = 0;
    // Of the steps whose main node this is.
    double predicted_ns = 0;
    double measured_ns = 0;
  };
  std::vector<Placement> nodes;  // as Module::origins
  size_t arena_bytes = 0;
  // Of a whole run, where it was timed.
  double predicted_ns = 0;
  double measured_ns = 0;
};

// Looks only at the inputs' shapes. What depends on data, or lies in a branch or loop, counts where its sizes are
// known.
Inspection inspect(const Model& model, std::span<const TensorRef> inputs);

// The same, but it also runs the model for some time. Times then count each call of a step.
Inspection inspect_and_time(const Model& model, std::span<const TensorRef> inputs, double seconds);

}  // namespace proa
