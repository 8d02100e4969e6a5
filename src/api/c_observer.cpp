// Observers.

#include <unordered_map>

#include "api/c_handles.h"
#include "core/float_mode.h"
#include "proa/profile.h"
#include "report/step_facts.h"

using namespace proa;

namespace {

// Passes events on to a C observer.
class Relay final : public Observer {
 public:
  Relay(const Model& model, const proa_observer& calls) : module_(model.module()), calls_(calls) {
    wants_counts = calls.counters != 0;
  }

  void begin_run() override { tell(calls_.begin_run); }
  void end_run(const char* error) override { tell(calls_.end_run, error); }
  void begin_step(const StepEvent& event) override { tell(calls_.begin_step, describe(event)); }

  void end_step(const StepEvent& event) override {
    if (calls_.end_step == nullptr) return;
    work_.clear();
    for (const ThreadWork& work : event.threads) {
      work_.push_back({work.dispatch, work.thread, work.tasks, work.begin_ns, work.end_ns});
    }
    transfers_.clear();
    for (const DeviceSpan& span : event.devices) {
      if (span.kind == DeviceSpan::Kind::kernel) continue;
      transfers_.push_back({span.kind == DeviceSpan::Kind::upload ? 1 : 0, span.bytes, span.begin_ns, span.end_ns});
    }
    const proa_step_times times = {.begin_ns = event.begin_ns,
                                   .end_ns = event.end_ns,
                                   .failed = event.failed ? 1 : 0,
                                   .work = work_.data(),
                                   .work_count = work_.size(),
                                   .transfers = transfers_.data(),
                                   .transfer_count = transfers_.size(),
                                   .cycles = event.counts.cycles,
                                   .instructions = event.counts.instructions};
    tell(calls_.end_step, describe(event), &times);
  }

 private:
  void tell(auto* function, auto... arguments) const {
    const FloatMode exact(FloatMode::kExact);
    if (function != nullptr) function(calls_.user, arguments...);
  }

  // A proa_step and what it points to.
  struct Description {
    Description(const Module& module, const StepEvent& event)
        : backend(backend_name(event.step)), nodes(source_nodes(module, event.step.nodes)) {
      view = {.nodes = nodes.data(),
              .node_count = nodes.size(),
              .backend = backend.c_str(),
              .kernel = event.step.kernel_name.c_str(),
              .depth = event.depth,
              .on_device = event.on_device ? 1 : 0};
    }
    std::string backend;
    std::vector<proa_source_node> nodes;
    proa_step view;
  };

  const proa_step* describe(const StepEvent& event) {
    return &steps_.try_emplace(&event.step, module_, event).first->second.view;
  }

  const Module& module_;
  proa_observer calls_;
  std::unordered_map<const Step*, Description> steps_;
  std::vector<proa_thread_work> work_;
  std::vector<proa_transfer> transfers_;
};

}  // namespace

std::vector<proa_source_node> proa::source_nodes(const Module& module, std::span<const Node* const> nodes) {
  std::vector<proa_source_node> sources;
  for (const int origin : origins_of(nodes)) {
    sources.push_back({module.origins[origin].name.c_str(), module.origins[origin].op.c_str()});
  }
  return sources;
}

proa_error* proa_context_observe(proa_context* context, const proa_observer* observer) {
  return guarded([&] {
    const Exclusive use(context);
    auto relay = observer != nullptr ? std::make_unique<Relay>(*context->model, *observer) : nullptr;
    context->context.observe(relay.get());
    context->observer = std::move(relay);
  });
}
