#pragma once

#include <functional>

#include "backend/device.h"
#include "backend/weight_store.h"
#include "core/thread_pool.h"
#include "ir/graph.h"

namespace proa {

// What one run gives a call. All are aligned for their type, and no more. Outputs never overlap inputs, except that
// a Copy which appends to a state may find that already in its place.
struct Buffers {
  void* const* inputs;  // as Offer::inputs lists them
  void* const* outputs;
  std::byte* scratch;  // aligned to kAlignment
  const Team& team;
  Queues* queues = nullptr;  // the context's, for a step that runs on a device

  template <class T>
  const T* input(size_t index) const {
    return static_cast<const T*>(inputs[index]);
  }
  template <class T>
  T* output(size_t index = 0) const {
    return static_cast<T*>(outputs[index]);
  }
};

// A kernel bound to sizes. It keeps nothing between runs, so any number of contexts share it.
class Call {
 public:
  virtual ~Call() = default;
  virtual void run(const Buffers& buffers) const = 0;

  size_t scratch_bytes = 0;
};

// What is made once per model: packed weights, and choices that no size changes. It outlives its calls.
class Kernel {
 public:
  virtual ~Kernel() = default;
  // Must be quick, as nearly every request may bring a new shape. `sizes` outlives the call. At least one output has
  // elements, though inputs may be empty.
  virtual std::unique_ptr<Call> bind(const BoundSizes& sizes, int threads) const = 0;
};

// A way to run one or more nodes as one step.
struct Offer {
  std::string kernel;
  // In an order that they can run in. Only the last one's results may be read outside the offer.
  std::vector<const Node*> nodes;
  // What the kernel reads on each run. Constants that it packs are not among them.
  std::vector<const Value*> inputs;

  std::function<std::unique_ptr<Kernel>(WeightStore&)> compile;
  // In place of `compile`, for a back end with a device.
  std::function<DeviceKernel()> compile_for_device = {};

  const Values& outputs() const { return nodes.back()->outputs; }
};

// Whether an offer may take in a node: it is not taken yet, and not pinned to another back end.
using Available = FunctionRef<bool(const Node&)>;

class Backend {
 public:
  virtual ~Backend() = default;
  virtual std::string_view name() const = 0;
  // Null where kernels work in the host's memory.
  virtual Device* device() const { return nullptr; }
  // Whether its kernels share their work among the team.
  virtual bool is_threaded() const { return false; }
  // All that its times depend on, apart from the processor and Proa's version.
  virtual std::string_view identity() const { return ""; }
  // The way that it expects to be best for `node`, with any available neighbours, which all come later in the graph.
  // Views and control flow are never asked about.
  virtual std::optional<Offer> offer(const Node& node, Available available, int threads) const = 0;
  // Other ways of the same precision, which are taken only where they measure faster. Each has a kernel name of its
  // own.
  virtual std::vector<Offer> alternatives(const Node& /*node*/, Available /*available*/, int /*threads*/) const {
    return {};
  }
  // Nanoseconds for the nodes of one of its offers.
  virtual double estimate(std::span<const Node* const> nodes, const BoundSizes& sizes, int threads) const = 0;
};

}  // namespace proa
