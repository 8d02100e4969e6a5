#include "schedule/device_runs.h"

#include <utility>

#include "schedule/device_run_kernel.h"
#include "schedule/run_order.h"

namespace proa {
namespace {

struct Run {
  const Backend* backend;  // null for the host
  std::vector<Step> steps = {};
};

const Backend* device_backend(const Step& step) {
  return step.backend != nullptr && step.backend->device() != nullptr ? step.backend : nullptr;
}

std::vector<Run> sort_into_runs(std::vector<Step> steps, std::vector<size_t>& run_of_value) {
  std::vector<Run> runs;
  RunOrder<const Backend*> order;
  for (Step& step : steps) {
    size_t run = order.barrier;
    for (const Value* input : step.inputs) run = std::max(run, run_of_value[input->id]);
    if (step.kind != Step::Kind::view) run = order.add(device_backend(step), run, step.kind == Step::Kind::control);
    while (runs.size() < order.places.size()) runs.push_back({order.places[runs.size()]});
    for (const Value* output : step.outputs()) run_of_value[output->id] = run;
    runs[run].steps.push_back(std::move(step));
  }
  return runs;
}

// By value: whether it is read outside the run that makes it.
std::vector<bool> find_shared(const Graph& graph, const std::vector<Run>& runs, std::span<const size_t> run_of_value) {
  std::vector<bool> shared(graph.value_id_limit());
  for (const Value* output : graph.outputs()) shared[output->id] = true;
  for (size_t run = 0; run < runs.size(); ++run) {
    for (const Step& step : runs[run].steps) {
      for (const Value* input : step.inputs) shared[input->id] = shared[input->id] || run_of_value[input->id] != run;
    }
  }
  return shared;
}

Step as_one_step(const Module& module, Run run, FunctionRef<bool(const Value*)> is_made_here,
                 const std::vector<bool>& shared) {
  Step whole = {.backend = run.backend, .kernel_name = "run", .parts = std::move(run.steps)};
  for (const Step& part : whole.parts) {
    whole.nodes.insert(whole.nodes.end(), part.nodes.begin(), part.nodes.end());
    for (const Value* input : part.inputs) {
      if (!is_made_here(input) && std::ranges::count(whole.inputs, input) == 0) whole.inputs.push_back(input);
    }
    for (Value* output : part.outputs()) {
      if (shared[output->id]) whole.downloads.push_back(output);
    }
  }
  whole.kernel = make_device_run_kernel(module, whole);
  return whole;
}

}  // namespace

void gather_device_runs(const Module& module, Schedule& schedule) {
  if (std::ranges::none_of(schedule.steps, device_backend)) return;
  std::vector<size_t> run_of_value(schedule.graph->value_id_limit());
  std::vector<Run> runs = sort_into_runs(std::exchange(schedule.steps, {}), run_of_value);
  const std::vector<bool> shared = find_shared(*schedule.graph, runs, run_of_value);
  for (size_t run = 0; run < runs.size(); ++run) {
    if (runs[run].backend == nullptr) {
      std::ranges::move(runs[run].steps, std::back_inserter(schedule.steps));
      continue;
    }
    const auto is_made_here = [&](const Value* value) { return run_of_value[value->id] == run; };
    schedule.steps.push_back(as_one_step(module, std::move(runs[run]), is_made_here, shared));
  }
}

}  // namespace proa
