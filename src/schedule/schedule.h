#pragma once

#include "schedule/scheduler.h"

namespace proa {

struct Step;

// Who runs what, beside a graph that knows no device.
struct Schedule {
  const Graph* graph = nullptr;
  int graph_number = 0;
  std::vector<Step> steps;        // in running order
  std::optional<double> overlap;  // as Placement has it
};

// One or more nodes that run as a unit.
struct Step {
  enum class Kind : uint8_t {
    kernel,
    view,     // its output is its input's memory
    control,  // If, Loop or ReadSizes: the executor runs it, and it ends a segment
  };
  Kind kind = Kind::kernel;
  std::vector<const Node*> nodes = {};
  std::vector<const Value*> inputs = {};

  const Backend* backend = nullptr;
  std::string kernel_name = {};
  int threads = 1;
  std::string reason = {};
  std::unique_ptr<Kernel> kernel = {};
  std::vector<Schedule> nested = {};  // as subgraphs() lists them

  // A step on a device is one of the `parts` of a run, which uploads its `inputs` and gives its `downloads`.
  DeviceKernel device_kernel = {};
  std::vector<Step> parts = {};
  Values downloads = {};

  Task task() const { return {backend, kernel_name, threads, nodes, inputs}; }
  const Node& last() const { return *nodes.back(); }
  const Values& outputs() const { return parts.empty() ? last().outputs : downloads; }
};

// Makes the kernels that the scheduler chooses.
Schedule make_schedule(const Module& module, const Roster& roster, Scheduler& scheduler, WeightStore& weights,
                       const Timings& timings = {});

// Visits every step, nested ones too, and the parts of a run in place of it.
void for_each_step(const Schedule& schedule, FunctionRef<void(const Step&)> visit);

}  // namespace proa
