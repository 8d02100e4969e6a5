// Runs on tensors in a CUDA device's memory.

#include "api/c_handles.h"
#include "proa/cuda.h"

using namespace proa;

namespace {

const Device* find_device(const Model& model, int index) {
  for (const Backend* backend : model.roster().named) {
    if (backend->device() != nullptr && backend->device()->cuda_index() == index) return backend->device();
  }
  return nullptr;
}

// Whether the host never touches the inputs and outputs.
bool runs_wholly_on(const Model& model, const Device& device) {
  const Program& program = model.program();
  const auto& steps = program.segments[0].steps;
  return model.module().states.empty() && program.segments.size() == 1 && steps.size() == 1 &&
         steps[0].step->backend->device() == &device && std::ranges::count(program.written_in_place, false) == 0;
}

// The tensors that pass through the host, for a model that does not run wholly on the device.
class Detour {
 public:
  explicit Detour(size_t output_count) : outputs_(output_count) {}

  void download(DirectQueue& queue, TensorRef& input, size_t bytes) {
    std::byte* copy = inputs_.emplace_back(bytes).data();
    queue.copy(copy, std::exchange(input.data, copy), bytes);
  }
  std::byte* room_for(size_t output, size_t bytes) {
    outputs_[output].second = bytes;
    return outputs_[output].first.reserve(bytes);
  }
  void upload(DirectQueue& queue, std::span<proa_tensor> outputs) {
    for (size_t index = 0; index < outputs.size(); ++index) {
      queue.copy(outputs[index].data, outputs_[index].first.data(), outputs_[index].second);
    }
  }

 private:
  std::vector<Buffer> inputs_;
  std::vector<std::pair<Buffer, size_t>> outputs_;
};

void run_on_device(proa_context& context, std::span<const proa_tensor> inputs, std::span<proa_tensor> outputs,
                   const proa_cuda_terms& terms) {
  const Module& module = context.model->module();
  const Device* device = find_device(*context.model, terms.device);
  if (device == nullptr) {
    fail(Status::invalid_argument, "the tensors are on cuda:{}, which is not among the model's back ends",
         terms.device);
  }
  accept_tensors(context, inputs, outputs);
  Queues& queues = context.context.queues();
  DirectQueue& queue = *queues.of(*device).direct();
  queue.wait_for(terms.stream);

  const bool is_direct = runs_wholly_on(*context.model, *device);
  Detour detour(outputs.size());
  try {
    for (size_t index = 0; index < inputs.size() && !is_direct; ++index) {
      if (inputs[index].dtype == PROA_NONE || (terms.is_on_device != nullptr && terms.is_on_device[index] == 0))
        continue;
      TensorRef& input = context.inputs[index];
      detour.download(queue, input, byte_size(module.graph.inputs[index]->dtype(), Shape(input.shape).count()));
    }
    if (!is_direct) queue.finish();
    queues.is_direct = is_direct;
    describe_outputs(module,
                     context.context.run(context.inputs,
                                         [&](size_t index, size_t bytes) -> void* {
                                           void* target = claim_output(context, index, outputs[index], bytes,
                                                                       [&] { return queue.allocate(bytes); });
                                           return is_direct ? target : detour.room_for(index, bytes);
                                         }),
                     outputs);
    queues.is_direct = false;
    if (!is_direct) detour.upload(queue, outputs);
    queue.finish();
  } catch (...) {
    queues.is_direct = false;
    for (size_t index = 0; index < outputs.size(); ++index) {
      if (context.allocated[index]) device->release(std::exchange(outputs[index].data, nullptr));
    }
    throw;
  }
}

}  // namespace

proa_error* proa_model_run_on_cuda(const proa_model* model, const proa_tensor* inputs, size_t input_count,
                                   proa_tensor* outputs, size_t output_count, const proa_cuda_terms* terms) {
  return guarded([&] {
    required(model, "model")->pool->with_context([&](proa_context& context) {
      run_on_device(context, {inputs, input_count}, {required(outputs, "outputs"), output_count},
                    *required(terms, "terms"));
    });
  });
}

proa_error* proa_context_run_on_cuda(proa_context* context, const proa_tensor* inputs, size_t input_count,
                                     proa_tensor* outputs, size_t output_count, const proa_cuda_terms* terms) {
  return guarded([&] {
    const Exclusive use(context);
    run_on_device(*context, {inputs, input_count}, {required(outputs, "outputs"), output_count},
                  *required(terms, "terms"));
  });
}

void proa_free_on_cuda(const proa_model* model, int32_t device, void* data) {
  if (const Device* owner = find_device(*model->model, device)) owner->release(data);
}
