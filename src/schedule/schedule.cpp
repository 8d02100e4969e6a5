#include "schedule/schedule.h"

#include "ir/ops/control.h"
#include "schedule/device_runs.h"

namespace proa {
namespace {

// Runs a kernel on fewer threads than the model has.
class NarrowKernel final : public Kernel {
 public:
  NarrowKernel(std::unique_ptr<Kernel> inner, int threads) : inner_(std::move(inner)), threads_(threads) {}

  std::unique_ptr<Call> bind(const BoundSizes& sizes, int) const override {
    auto call = std::make_unique<NarrowCall>();
    call->inner = inner_->bind(sizes, threads_);
    call->threads = threads_;
    call->scratch_bytes = call->inner->scratch_bytes;
    return call;
  }

 private:
  struct NarrowCall final : Call {
    void run(const Buffers& buffers) const override {
      const Team team(std::min(threads, buffers.team.size()), buffers.team.log());
      inner->run({buffers.inputs, buffers.outputs, buffers.scratch, team, buffers.queues});
    }
    std::unique_ptr<Call> inner;
    int threads = 1;
  };

  std::unique_ptr<Kernel> inner_;
  int threads_;
};

struct ScheduleMaker {
  const Module& module;
  const Roster& roster;
  const Timings& timings;
  Scheduler& scheduler;
  WeightStore& weights;
  BoundSizes sizes = typical_sizes(module);
  int graph_count = 0;

  Schedule schedule(const Graph& graph) {
    Schedule result = {&graph, graph_count++, {}, {}};
    Placement placement = scheduler.place({module, graph, result.graph_number, roster, timings, sizes});
    result.overlap = placement.overlap;
    std::vector<Choice*> choice_of(graph.node_id_limit());
    for (Choice& choice : placement.choices) {
      for (const Node* node : choice.candidate.offer.nodes) choice_of[node->id] = &choice;
    }
    for (const Node& node : graph.nodes) {
      Choice* choice = choice_of[node.id];
      if (choice == nullptr) {
        result.steps.push_back(own_step(node));
      } else if (choice->candidate.offer.nodes.back() == &node) {
        result.steps.push_back(kernel_step(std::move(*choice)));
      }
    }
    gather_device_runs(module, result);
    return result;
  }

  Step own_step(const Node& node) {
    const bool controls = is_control(node);
    Step step = {.kind = controls ? Step::Kind::control : Step::Kind::view,
                 .nodes = {&node},
                 .inputs = {node.inputs.begin(), node.inputs.end()},
                 .kernel_name = std::string(node.op.name()),
                 .reason = controls ? "run by the executor" : "a view of its input"};
    for (const Graph* graph : subgraphs(node.op)) step.nested.push_back(schedule(*graph));
    return step;
  }

  Step kernel_step(Choice choice) const {
    auto& [backend, offer, threads, is_usual, constraint] = choice.candidate;
    const bool on_device = backend->device() != nullptr;
    std::unique_ptr<Kernel> kernel = on_device ? nullptr : offer.compile(weights);
    std::string reason = std::move(constraint.empty() ? choice.reason : constraint);
    if (backend->is_threaded() && threads < roster.threads) {
      kernel = std::make_unique<NarrowKernel>(std::move(kernel), threads);
      reason += fmt::format("; on {} of {} threads", threads, roster.threads);
    }
    return {.nodes = std::move(offer.nodes),
            .inputs = std::move(offer.inputs),
            .backend = backend,
            .kernel_name = std::move(offer.kernel),
            .threads = threads,
            .reason = std::move(reason),
            .kernel = std::move(kernel),
            .device_kernel = on_device ? offer.compile_for_device() : DeviceKernel()};
  }
};

}  // namespace

Schedule make_schedule(const Module& module, const Roster& roster, Scheduler& scheduler, WeightStore& weights,
                       const Timings& timings) {
  Schedule schedule = ScheduleMaker{module, roster, timings, scheduler, weights}.schedule(module.graph);
  for (const Backend* backend : roster.named) {
    if (backend->device() != nullptr) backend->device()->finish_loading();
  }
  return schedule;
}

void for_each_step(const Schedule& schedule, FunctionRef<void(const Step&)> visit) {
  for (const Step& step : schedule.steps) {
    if (step.parts.empty()) visit(step);
    for (const Step& part : step.parts) visit(part);
    for (const Schedule& nested : step.nested) for_each_step(nested, visit);
  }
}

}  // namespace proa
