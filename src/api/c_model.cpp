// Loading and describing models.

#include "api/c_handles.h"
#include "core/float_mode.h"

using namespace proa;

namespace {

std::vector<proa_model::Port> describe_ports(const std::vector<Port>& ports, const Values& values) {
  std::vector<proa_model::Port> described(ports.size());
  for (size_t index = 0; index < ports.size(); ++index) {
    const Port& port = ports[index];
    auto& [view, shape, dim_names] = described[index];
    for (const Dim dim : values[index]->shape()) {
      const bool named = !dim.is_known() && shape.size() < port.dim_names.size();
      dim_names.push_back(named ? port.dim_names[shape.size()].c_str() : "");
      shape.push_back(dim.is_known() ? dim.value() : -1);
    }
    view = {.name = port.name.c_str(),
            .dtype = static_cast<proa_dtype>(values[index]->dtype()),
            .rank = values[index]->rank(),
            .shape = shape.data(),
            .dim_names = dim_names.data(),
            .optional = port.default_value ? 1 : 0,
            .scale_count = port.quantization.scales.size(),
            .scales = port.quantization.scales.data(),
            .zero_points = port.quantization.zero_points.data(),
            .quantized_axis = port.quantization.axis,
            .tensor_index = port.tensor_index};
  }
  return described;
}

proa_error* load(const proa_options* settings, proa_model** result,
                 FunctionRef<std::unique_ptr<Module>(const ImportOptions&)> import) {
  return guarded([&] {
    *required(result, "model") = nullptr;
    const Options options = (settings != nullptr ? settings->settings : OptionSettings()).resolve();
    auto handle = std::make_unique<proa_model>();

    const FloatMode exact(FloatMode::kExact);
    const LoadRecord record;
    handle->model = std::make_shared<const Model>(import(options.import), options, record);
    handle->pool = std::make_shared<ContextPool>(handle->model);
    handle->pool->admission.most_waiting = options.queue_limit;
    const Module& module = handle->model->module();
    handle->inputs = describe_ports(module.inputs, module.graph.inputs);
    handle->outputs = describe_ports(module.outputs, module.graph.outputs());
    for (const auto& [key, value, is_text] : module.metadata) {
      handle->metadata.push_back({key.c_str(), value.c_str(), value.size(), is_text ? 1 : 0});
    }
    *result = handle.release();
  });
}

}  // namespace

proa_error* proa_model_load(const char* path, const proa_options* options, proa_model** model) {
  return load(options, model, [&](const ImportOptions& import) { return import_file(required(path, "path"), import); });
}

proa_error* proa_model_load_bytes(const void* data, size_t bytes, const proa_options* options, proa_model** model) {
  return load(options, model, [&](const ImportOptions& import) {
    return import_bytes({static_cast<const std::byte*>(bytes > 0 ? required(data, "data") : data), bytes}, import);
  });
}

void proa_model_free(proa_model* model) { delete model; }

size_t proa_model_input_count(const proa_model* model) { return model->inputs.size(); }

size_t proa_model_output_count(const proa_model* model) { return model->outputs.size(); }

const proa_port* proa_model_input(const proa_model* model, size_t index) {
  return index < model->inputs.size() ? &model->inputs[index].view : nullptr;
}

const proa_port* proa_model_output(const proa_model* model, size_t index) {
  return index < model->outputs.size() ? &model->outputs[index].view : nullptr;
}

proa_error* proa_model_find_input(const proa_model* model, const char* name, size_t* index) {
  return guarded([&] {
    *required(index, "index") =
        find_port(required(model, "model")->model->module().inputs, required(name, "name"), "input");
  });
}

proa_error* proa_model_find_output(const proa_model* model, const char* name, size_t* index) {
  return guarded([&] {
    *required(index, "index") =
        find_port(required(model, "model")->model->module().outputs, required(name, "name"), "output");
  });
}

const proa_metadata* proa_model_metadata(const proa_model* model, size_t index) {
  return index < model->metadata.size() ? &model->metadata[index] : nullptr;
}

const char* proa_model_signature(const proa_model* model, size_t index) {
  const std::vector<std::string>& keys = model->model->module().signatures;
  return index < keys.size() ? keys[index].c_str() : nullptr;
}

int proa_model_has_state(const proa_model* model) { return model->model->module().states.empty() ? 0 : 1; }

const char* proa_model_side_file(const proa_model* model, size_t index) {
  const std::vector<std::string>& names = model->model->module().side_files;
  return index < names.size() ? names[index].c_str() : nullptr;
}

const char* proa_model_notice(const proa_model* model, size_t index) {
  const std::vector<std::string>& notices = model->model->notices();
  return index < notices.size() ? notices[index].c_str() : nullptr;
}
