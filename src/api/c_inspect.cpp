// What became of a model's nodes.

#include <cmath>

#include "api/c_handles.h"
#include "api/inspect.h"

using namespace proa;

namespace {

struct OwnedInspection : proa_inspection {
  std::shared_ptr<const Model> model;
  std::vector<std::string> backend_names;
  std::vector<proa_node_info> infos;
};

proa_error* inspect_model(const proa_model* model, std::span<const proa_tensor> inputs, std::optional<double> seconds,
                          proa_inspection** inspection) {
  return guarded([&] {
    *required(inspection, "inspection") = nullptr;
    auto result = std::make_unique<OwnedInspection>();
    result->model = required(model, "model")->model;
    const Module& module = result->model->module();
    if (seconds && !(*seconds >= 0 && std::isfinite(*seconds))) {
      fail(Status::invalid_argument, "expected a number of seconds, got {}", *seconds);
    }
    std::vector<TensorRef> accepted;
    accept_inputs(module, inputs, seconds.has_value(), accepted);
    const Inspection found =
        seconds ? inspect_and_time(*result->model, accepted, *seconds) : inspect(*result->model, accepted);

    result->backend_names.reserve(found.nodes.size());
    for (size_t index = 0; index < found.nodes.size(); ++index) {
      const auto [step, macs, predicted_ns, measured_ns] = found.nodes[index];
      const bool has_backend = step != nullptr && step->backend != nullptr;
      result->infos.push_back(
          {.node = module.origins[index].name.c_str(),
           .op = module.origins[index].op.c_str(),
           .backend = result->backend_names.emplace_back(has_backend ? step->backend->name() : "").c_str(),
           .kernel = step != nullptr ? step->kernel_name.c_str() : "",
           .reason = step != nullptr ? step->reason.c_str() : "folded away while loading",
           .macs = macs,
           .predicted_ms = predicted_ns / 1e6,
           .measured_ms = measured_ns / 1e6});
    }
    static_cast<proa_inspection&>(*result) = {result->infos.data(),
                                              result->infos.size(),
                                              result->model->weight_bytes(),
                                              found.arena_bytes,
                                              result->model->is_dataflow() ? "dataflow" : "linear",
                                              found.predicted_ns / 1e6,
                                              found.measured_ns / 1e6};
    *inspection = result.release();
  });
}

}  // namespace

proa_error* proa_model_inspect(const proa_model* model, const proa_tensor* inputs, size_t input_count,
                               proa_inspection** inspection) {
  return inspect_model(model, {inputs, input_count}, std::nullopt, inspection);
}

proa_error* proa_model_time_plan(const proa_model* model, const proa_tensor* inputs, size_t input_count, double seconds,
                                 proa_inspection** inspection) {
  return inspect_model(model, {inputs, input_count}, seconds, inspection);
}

void proa_inspection_free(proa_inspection* inspection) { delete static_cast<OwnedInspection*>(inspection); }
