#pragma once

// What the C interface's handles hold, and how its functions keep exceptions in.

#include <atomic>
#include <utility>

#include "api/model.h"
#include "api/node_view.h"
#include "exec/request_queue.h"
#include "proa/profile.h"
#include "proa/requests.h"

struct proa_options {
  proa::OptionSettings settings;
};

namespace proa {

// What a model's own runs and requests share. Those that are pending keep it.
class ContextPool {
 public:
  explicit ContextPool(std::shared_ptr<const Model> owner);

  // From fresh state, in whatever working memory is idle.
  void run(std::span<const proa_tensor> inputs, std::span<proa_tensor> outputs, Interrupt* interrupt);
  void with_context(FunctionRef<void(proa_context&)> use);
  void trim();

  const std::shared_ptr<const Model> model;
  Admission admission;

 private:
  std::unique_ptr<proa_context> borrow();
  void put_back(std::unique_ptr<proa_context> context) noexcept;

  std::vector<std::unique_ptr<proa_context>> idle_;  // of fixed capacity, so that putting one back cannot fail
};

}  // namespace proa

struct proa_context {
  explicit proa_context(std::shared_ptr<const proa::Model> owner)
      : model(std::move(owner)), context(model->make_context()) {}

  std::shared_ptr<const proa::Model> model;
  std::unique_ptr<proa::Observer> observer;
  proa::Context context;
  std::vector<proa::TensorRef> inputs;
  std::vector<bool> allocated;  // by output
  std::atomic<bool> busy = false;

  // The rest is for those that a caller made.
  std::shared_ptr<proa::ContextPool> pool;
  std::shared_ptr<proa_context> callers_share;
  std::atomic<int> submitted = 0;
};

struct proa_model {
  // A proa_port and what it points to.
  struct Port {
    proa_port view;
    std::vector<int64_t> shape;
    std::vector<const char*> dim_names;
  };

  std::shared_ptr<const proa::Model> model;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<proa_metadata> metadata;

  std::shared_ptr<proa::ContextPool> pool;
};

namespace proa {

// The exception being handled, as an error.
proa_error* current_error() noexcept;

template <class Body>
proa_error* guarded(const Body& body) noexcept {
  try {
    body();
    return nullptr;
  } catch (...) {
    return current_error();
  }
}

template <class T>
T* required(T* argument, const char* name) {
  if (argument == nullptr) fail(Status::invalid_argument, "{} is NULL", name);
  return argument;
}

// Turns a second user of a context into an error.
class Exclusive {
 public:
  explicit Exclusive(proa_context* context, bool is_request = false) : busy_(required(context, "context")->busy) {
    if (!is_request && context->submitted > 0)
      fail(Status::invalid_argument, "this context still has submitted requests");
    if (busy_.exchange(true, std::memory_order_acquire)) {
      fail(Status::invalid_argument, "this context is in use by another thread; give each thread its own");
    }
  }
  ~Exclusive() { busy_.store(false, std::memory_order_release); }
  Exclusive(const Exclusive&) = delete;
  Exclusive& operator=(const Exclusive&) = delete;

 private:
  std::atomic<bool>& busy_;
};

std::vector<proa_source_node> source_nodes(const Module& module, std::span<const Node* const> nodes);

// Checks the caller's tensors against the model's inputs, and fills in defaults.
void accept_inputs(const Module& module, std::span<const proa_tensor> given, bool needs_data,
                   std::vector<TensorRef>& accepted);

// The parts of a run. The first checks the caller's tensors, and fills in `context.inputs`.
void accept_tensors(proa_context& context, std::span<const proa_tensor> inputs, std::span<proa_tensor> outputs);
void* claim_output(proa_context& context, size_t index, proa_tensor& output, size_t bytes,
                   FunctionRef<void*()> allocate);
void describe_outputs(const Module& module, std::span<const Shape> shapes, std::span<proa_tensor> outputs);

void run_context(proa_context& context, std::span<const proa_tensor> inputs, std::span<proa_tensor> outputs,
                 Interrupt* interrupt);

}  // namespace proa
