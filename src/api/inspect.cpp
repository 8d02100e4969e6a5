#include "api/inspect.h"

#include "report/step_facts.h"
#include "tune/trial.h"

namespace proa {
namespace {

// A node of the file may become several steps: it is reported under the one that does the most.
int significance(const Step& step, int64_t macs) {
  if (step.kind == Step::Kind::view) return 1;
  if (step.backend != nullptr && step.backend->name() == "reference") return 4;
  return macs > 0 ? 3 : 2;
}

Inspection::Placement* main_node(Inspection& inspection, const Step& step) {
  if (step.backend == nullptr || !step.parts.empty()) return nullptr;
  const std::vector<int> origins = origins_of(step);
  return origins.empty() ? nullptr : &inspection.nodes[origins[0]];
}

}  // namespace

Inspection inspect(const Model& model, std::span<const TensorRef> inputs) {
  const Module& module = model.module();
  Execution execution = {module, model.plans(), Team(),
                         std::vector(module.sizes.symbol_count(), BoundSizes::kUndefined)};
  for (size_t index = 0; index < module.graph.inputs.size(); ++index) {
    const Shape shape =
        index < inputs.size() ? Shape(inputs[index].shape) : initial_state_shape(module, index - inputs.size(), inputs);
    execution.define(module.graph.defines, module.graph.inputs[index]->shape(), shape);
  }

  Inspection result = {.nodes = std::vector<Inspection::Placement>(module.origins.size())};
  for (const Segment& segment : model.program().segments) {
    result.arena_bytes += model.plans().get(segment, execution.symbols)->arena_bytes;
    if (segment.control != nullptr && !segment.control->last().defines.empty()) break;
  }

  const BoundSizes sizes(module.sizes, execution.symbols);
  std::vector<int> best(module.origins.size());
  for_each_step(model.schedule(), [&](const Step& step) {
    if (auto* main = main_node(result, step)) main->predicted_ns += model.timings().price(step.task(), sizes).ns;
    for (const Node* node : step.nodes) {
      const int64_t macs = count_macs(*node, sizes);
      if (!node->origins.empty()) result.nodes[node->origins[0]].macs += macs;
      for (const int origin : node->origins) {
        if (significance(step, macs) <= best[origin]) continue;
        best[origin] = significance(step, macs);
        result.nodes[origin].step = &step;
      }
    }
  });
  return result;
}

Inspection inspect_and_time(const Model& model, std::span<const TensorRef> inputs, double seconds) {
  Inspection result = inspect(model, inputs);
  for (Inspection::Placement& node : result.nodes) node.predicted_ns = 0;
  Trial trial(model.make_context(), model.module().outputs.size(), {inputs.begin(), inputs.end()});
  const auto [rows, run_ns] = trial.measure(seconds, model.timings(), model.is_dataflow());
  for (const StepTimer::Row& row : rows) {
    if (auto* main = main_node(result, *row.step)) {
      main->predicted_ns += predict(model.timings(), std::span(&row, 1));
      main->measured_ns += row.calls * row.ns;
    }
  }
  result.predicted_ns =
      predict(model.timings(), rows) * (model.is_dataflow() ? model.schedule().overlap.value_or(1) : 1);
  result.measured_ns = run_ns;
  return result;
}

}  // namespace proa
