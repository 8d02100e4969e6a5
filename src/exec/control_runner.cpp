#include "exec/control_runner.h"

#include "ir/ops/control.h"
#include "ir/ops/sizes.h"

namespace proa {
namespace {

bool is_true(const void* condition) { return *static_cast<const uint8_t*>(condition) != 0; }

size_t total_capacity(const std::vector<Buffer>& buffers) {
  size_t bytes = 0;
  for (const Buffer& buffer : buffers) bytes += buffer.capacity();
  return bytes;
}

class SizeReader final : public ControlRunner {
 public:
  explicit SizeReader(const Node& node) : node_(node) {}

  std::span<const TensorRef> run(Execution& execution, std::span<const TensorRef> inputs) override {
    const DType dtype = node_.inputs[0]->dtype();
    const std::vector<int64_t> values = Tensor::borrow(dtype, Shape(inputs[0].shape), inputs[0].data).to_ints();
    for (size_t index = 0; index < values.size(); ++index) {
      const bool wrapped = dtype == DType::u64 && values[index] < 0;
      execution.symbols[node_.defines[index]] =
          wrapped ? ReadSizes::kLimit : std::clamp(values[index], -ReadSizes::kLimit, ReadSizes::kLimit);
    }
    return {};
  }
  size_t held_bytes() const override { return 0; }

 private:
  const Node& node_;
};

class IfRunner final : public ControlRunner {
 public:
  explicit IfRunner(const Segment& segment)
      : branches_{Frame(segment.nested[0]), Frame(segment.nested[1])},
        then_inputs_(segment.nested[0].graph->inputs.size()),
        buffers_(segment.control_outputs.size()),
        outputs_(buffers_.size()) {}

  std::span<const TensorRef> run(Execution& execution, std::span<const TensorRef> inputs) override {
    const bool first = is_true(inputs[0].data);
    const auto shapes = branches_[first ? 0 : 1].run(
        execution, first ? inputs.subspan(1, then_inputs_) : inputs.subspan(1 + then_inputs_),
        [&](size_t index, size_t bytes) { return buffers_[index].reserve(bytes); });
    for (size_t index = 0; index < outputs_.size(); ++index) outputs_[index] = {buffers_[index].data(), shapes[index]};
    return outputs_;
  }
  size_t held_bytes() const override {
    return branches_[0].held_bytes() + branches_[1].held_bytes() + total_capacity(buffers_);
  }

 private:
  std::array<Frame, 2> branches_;
  size_t then_inputs_;
  std::vector<Buffer> buffers_;
  std::vector<TensorRef> outputs_;
};

class LoopRunner final : public ControlRunner {
 public:
  explicit LoopRunner(const Segment& segment)
      : node_(segment.control->last()),
        body_(segment.nested[0]),
        carried_(node_.op.as<Loop>()->carried),
        buffers_(node_.outputs.size()),
        next_(carried_),
        filled_(buffers_.size()),
        shapes_(buffers_.size()),
        outputs_(buffers_.size()) {}

  std::span<const TensorRef> run(Execution& execution, std::span<const TensorRef> inputs) override {
    const int64_t limit = *static_cast<const int64_t*>(inputs[0].data);
    int64_t iteration = 0;
    uint8_t proceed = is_true(inputs[1].data) ? 1 : 0;
    arguments_.assign(inputs.begin() + 1, inputs.end());
    arguments_[0] = {&iteration, {}};
    std::ranges::fill(filled_, 0);

    for (; iteration < limit && proceed != 0; ++iteration) {
      execution.check_interrupt();
      const auto shapes = body_.run(execution, arguments_, [&](size_t index, size_t bytes) -> void* {
        return index == 0 ? static_cast<void*>(&proceed) : room_for(execution, index - 1, bytes);
      });
      accept(execution, shapes.subspan(1), iteration);
    }

    std::copy_n(arguments_.begin() + 1, carried_, outputs_.begin());
    for (size_t index = carried_; index < outputs_.size(); ++index) {
      Shape stacked = {iteration};
      for (int axis = 1; axis < node_.outputs[index]->rank(); ++axis) {
        stacked.push_back(iteration > 0 ? shapes_[index][axis - 1] : 0);
      }
      shapes_[index] = stacked;
      outputs_[index] = {buffers_[index].reserve(0), shapes_[index]};
    }
    return outputs_;
  }
  size_t held_bytes() const override { return body_.held_bytes() + total_capacity(buffers_) + total_capacity(next_); }

 private:
  std::byte* room_for(const Execution& execution, size_t index, size_t bytes) {
    if (index < carried_) return next_[index].reserve(bytes);
    const size_t kept = filled_[index];
    filled_[index] += bytes;
    const bool fits = filled_[index] <= buffers_[index].capacity();
    if (!fits) execution.module.budget.limits.check_memory(filled_[index] + 2 * kept, "what a loop gathers");
    return buffers_[index].reserve(fits ? 0 : filled_[index] + kept, kept) + kept;
  }

  void accept(const Execution& execution, std::span<const Shape> shapes, int64_t iteration) {
    for (size_t index = 0; index < shapes.size(); ++index) {
      if (index >= carried_ && iteration > 0 && shapes[index] != shapes_[index]) {
        fail(Status::invalid_argument, "{}: a scanned value changed its shape from {} to {}",
             execution.module.describe(node_), to_string(shapes_[index]), to_string(shapes[index]));
      }
      shapes_[index] = shapes[index];
      if (index >= carried_) continue;
      std::swap(buffers_[index], next_[index]);
      arguments_[index + 1] = {buffers_[index].data(), shapes_[index]};
    }
  }

  const Node& node_;
  Frame body_;
  size_t carried_;
  std::vector<Buffer> buffers_;  // the carried values, then the scanned ones
  std::vector<Buffer> next_;
  std::vector<size_t> filled_;
  std::vector<Shape> shapes_;
  std::vector<TensorRef> arguments_;
  std::vector<TensorRef> outputs_;
};

}  // namespace

std::unique_ptr<ControlRunner> make_control_runner(const Segment& segment) {
  const Node& node = segment.control->last();
  if (node.op.as<If>() != nullptr) return std::make_unique<IfRunner>(segment);
  if (node.op.as<Loop>() != nullptr) return std::make_unique<LoopRunner>(segment);
  return std::make_unique<SizeReader>(node);
}

}  // namespace proa
