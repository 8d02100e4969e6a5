// Contexts and runs.

#include <cstdlib>
#include <utility>

#include "api/c_handles.h"
#include "core/float_mode.h"
#include "core/text.h"

using namespace proa;

namespace {

// One idle context is always kept, and more up to this.
constexpr size_t kIdleBudgetBytes = size_t{512} << 20U;

bool is_aligned(const void* data, DType dtype) {
  return (reinterpret_cast<uintptr_t>(data) & static_cast<uintptr_t>((bit_width(dtype) - 1) / 8)) == 0;
}

bool overlap(const proa_tensor& a, const proa_tensor& b) {
  const auto start = [](const proa_tensor& tensor) { return reinterpret_cast<uintptr_t>(tensor.data); };
  return a.data != nullptr && b.data != nullptr && a.bytes > 0 && b.bytes > 0 && start(a) < start(b) + b.bytes &&
         start(b) < start(a) + a.bytes;
}

[[noreturn]] void fail_shape(const Port& port, const SymShape& declared, std::span<const int64_t> actual) {
  std::vector<std::string> sizes;
  for (size_t axis = 0; axis < declared.size(); ++axis) {
    const bool named = axis < port.dim_names.size() && !port.dim_names[axis].empty();
    const std::string free = named ? quote(port.dim_names[axis]) : "any";
    sizes.push_back(declared[axis].is_known() ? to_string(declared[axis]) : free);
  }
  fail(Status::invalid_argument, "input {}: expected shape [{}], got {}", quote(port.name), join(sizes, ","),
       to_string(Shape(actual)));
}

TensorRef accept_input(const Port& port, const TensorType& type, const proa_tensor& given, bool needs_data) {
  const auto dtype = static_cast<DType>(given.dtype);
  if (dtype == DType::none) {
    if (port.default_value) return {port.default_value.bytes(), port.default_value.shape()};
    fail(Status::invalid_argument, "input {} is missing; expected {}", quote(port.name), to_string(type));
  }
  if (dtype != type.dtype) {
    fail(Status::invalid_argument, "input {}: expected {}, got {}", quote(port.name), dtype_name(type.dtype),
         dtype_name(dtype));
  }
  if (given.rank < 0 || given.rank > kMaxRank) fail_rank_limit();
  const std::span shape(given.shape, static_cast<size_t>(given.rank));
  if (!fits_shape(type.shape, shape)) fail_shape(port, type.shape, shape);
  if (!needs_data) return {nullptr, shape};

  const size_t bytes = byte_size(dtype, Shape(shape).count());
  if (bytes > (given.data != nullptr ? given.bytes : 0)) {
    fail(Status::invalid_argument, "input {}: its shape takes {} bytes, but it has {}", quote(port.name), bytes,
         given.data != nullptr ? given.bytes : 0);
  }
  if (!is_aligned(given.data, dtype)) {
    fail(Status::invalid_argument, "input {}: its data is not aligned for {}", quote(port.name), dtype_name(dtype));
  }
  return {given.data, shape};
}

void check_output_buffers(const Module& module, std::span<const proa_tensor> inputs, std::span<proa_tensor> outputs) {
  if (outputs.size() != module.outputs.size()) {
    fail(Status::invalid_argument, "expected room for {} outputs, got {}", module.outputs.size(), outputs.size());
  }
  for (size_t index = 0; index < outputs.size(); ++index) {
    if (outputs[index].data == nullptr) continue;
    const auto overlaps = [&](const proa_tensor& other) { return overlap(outputs[index], other); };
    const char* problem = nullptr;
    if (!is_aligned(outputs[index].data, module.graph.outputs()[index]->dtype()))
      problem = "is not aligned for its type";
    if (std::ranges::any_of(inputs, overlaps)) problem = "overlaps an input";
    if (std::ranges::any_of(outputs.first(index), overlaps)) problem = "overlaps another output";
    if (problem != nullptr) {
      fail(Status::invalid_argument, "output {}: its buffer {}", quote(module.outputs[index].name), problem);
    }
  }
}

// Asks the caller now and then. While steps are quick the clock is read seldom, since many take less time than that.
class PollingInterrupt final : public Interrupt {
 public:
  explicit PollingInterrupt(const proa_interrupt* asked) : asked_(asked) {}
  Interrupt* get() { return asked_ != nullptr && asked_->should_stop != nullptr ? this : nullptr; }

  void check() override {
    constexpr int kMostChecksPerReading = 32;
    constexpr int64_t kQuickNs = 1'000'000;
    constexpr int64_t kPeriodNs = 50'000'000;
    if (++checks_ < checks_per_reading_) return;
    const int64_t now = now_ns();
    const bool is_quick = now - std::exchange(read_ns_, now) < kQuickNs;
    checks_per_reading_ = is_quick ? std::min(8 * checks_per_reading_, kMostChecksPerReading) : 1;
    checks_ = 0;
    if (now < due_ns_) return;
    const FloatMode exact(FloatMode::kExact);
    if (std::exchange(due_ns_, now + kPeriodNs) != 0 && asked_->should_stop(asked_->user) != 0) {
      fail(Status::cancelled, "the run was interrupted");
    }
  }

 private:
  const proa_interrupt* asked_;
  int checks_ = 0;
  int checks_per_reading_ = 1;
  int64_t read_ns_ = 0;
  int64_t due_ns_ = 0;
};

std::span<proa_tensor> room_for(proa_tensor* outputs, size_t count) {
  return {count > 0 ? required(outputs, "outputs") : outputs, count};
}

}  // namespace

void proa::accept_inputs(const Module& module, std::span<const proa_tensor> given, bool needs_data,
                         std::vector<TensorRef>& accepted) {
  if (given.size() != module.inputs.size()) {
    fail(Status::invalid_argument, "expected {} inputs, got {}", module.inputs.size(), given.size());
  }
  if (!given.empty()) required(given.data(), "inputs");
  accepted.resize(given.size());
  for (size_t index = 0; index < given.size(); ++index) {
    accepted[index] = accept_input(module.inputs[index], module.graph.inputs[index]->type, given[index], needs_data);
  }
}

void proa::accept_tensors(proa_context& context, std::span<const proa_tensor> inputs, std::span<proa_tensor> outputs) {
  const Module& module = context.model->module();
  accept_inputs(module, inputs, true, context.inputs);
  check_output_buffers(module, inputs, outputs);
  context.allocated.assign(outputs.size(), false);
}

void* proa::claim_output(proa_context& context, size_t index, proa_tensor& output, size_t bytes,
                         FunctionRef<void*()> allocate) {
  if (output.data == nullptr) {
    output.data = allocate();
    output.bytes = bytes;
    context.allocated[index] = true;
  } else if (output.bytes < bytes) {
    fail(Status::invalid_argument, "output {}: expected a buffer of {} bytes, got {}",
         quote(context.model->module().outputs[index].name), bytes, output.bytes);
  }
  return output.data;
}

void proa::describe_outputs(const Module& module, std::span<const Shape> shapes, std::span<proa_tensor> outputs) {
  for (size_t index = 0; index < outputs.size(); ++index) {
    outputs[index].dtype = static_cast<proa_dtype>(module.graph.outputs()[index]->dtype());
    outputs[index].rank = shapes[index].rank();
    std::ranges::copy(shapes[index], outputs[index].shape);
  }
}

void proa::run_context(proa_context& context, std::span<const proa_tensor> inputs, std::span<proa_tensor> outputs,
                       Interrupt* interrupt) {
  accept_tensors(context, inputs, outputs);
  try {
    const auto sink = [&](size_t index, size_t bytes) {
      return claim_output(context, index, outputs[index], bytes, [&] { return allocate_aligned(bytes); });
    };
    describe_outputs(context.model->module(), context.context.run(context.inputs, sink, interrupt), outputs);
  } catch (...) {
    for (size_t index = 0; index < outputs.size(); ++index) {
      if (context.allocated[index]) std::free(std::exchange(outputs[index].data, nullptr));
    }
    throw;
  }
}

ContextPool::ContextPool(std::shared_ptr<const Model> owner) : model(std::move(owner)) {
  idle_.reserve(Team::kMostThreads);
}

void ContextPool::run(std::span<const proa_tensor> inputs, std::span<proa_tensor> outputs, Interrupt* interrupt) {
  with_context([&](proa_context& context) { run_context(context, inputs, outputs, interrupt); });
}

void ContextPool::with_context(FunctionRef<void(proa_context&)> use) {
  std::unique_ptr<proa_context> context = borrow();
  use(*context);
  put_back(std::move(context));
}

std::unique_ptr<proa_context> ContextPool::borrow() {
  const std::scoped_lock lock(fork_safe_mutex(this));
  if (idle_.empty()) return std::make_unique<proa_context>(model);
  std::unique_ptr<proa_context> context = std::move(idle_.back());
  idle_.pop_back();
  return context;
}

void ContextPool::put_back(std::unique_ptr<proa_context> context) noexcept {
  context->context.reset();
  const std::scoped_lock lock(fork_safe_mutex(this));
  const bool has_room = idle_.size() < idle_.capacity();
  if (idle_.empty() || (has_room && (idle_.size() + 1) * context->context.held_bytes() <= kIdleBudgetBytes)) {
    idle_.push_back(std::move(context));
  }
}

void ContextPool::trim() {
  model->plans().clear();
  const std::scoped_lock lock(fork_safe_mutex(this));
  idle_.clear();
}

proa_error* proa_model_run_until(const proa_model* model, const proa_tensor* inputs, size_t input_count,
                                 proa_tensor* outputs, size_t output_count, const proa_interrupt* interrupt) {
  return guarded([&] {
    required(model, "model")
        ->pool->run({inputs, input_count}, room_for(outputs, output_count), PollingInterrupt(interrupt).get());
  });
}

proa_error* proa_model_run(const proa_model* model, const proa_tensor* inputs, size_t input_count, proa_tensor* outputs,
                           size_t output_count) {
  return proa_model_run_until(model, inputs, input_count, outputs, output_count, nullptr);
}

void proa_model_trim(const proa_model* model) { model->pool->trim(); }

proa_error* proa_context_create(const proa_model* model, proa_context** context) {
  return guarded([&] {
    required(context, "context");
    const auto made = std::make_shared<proa_context>(required(model, "model")->model);
    made->pool = model->pool;
    *context = (made->callers_share = made).get();
  });
}

proa_error* proa_context_run_until(proa_context* context, const proa_tensor* inputs, size_t input_count,
                                   proa_tensor* outputs, size_t output_count, const proa_interrupt* interrupt) {
  return guarded([&] {
    const Exclusive use(context);
    run_context(*context, {inputs, input_count}, room_for(outputs, output_count), PollingInterrupt(interrupt).get());
  });
}

proa_error* proa_context_run(proa_context* context, const proa_tensor* inputs, size_t input_count, proa_tensor* outputs,
                             size_t output_count) {
  return proa_context_run_until(context, inputs, input_count, outputs, output_count, nullptr);
}

proa_error* proa_context_reset(proa_context* context) {
  return guarded([&] {
    const Exclusive use(context);
    context->context.reset();
  });
}

void proa_context_free(proa_context* context) {
  if (context != nullptr) std::exchange(context->callers_share, nullptr);
}
