#include "import/onnx/lowerer.h"

#include "core/text.h"
#include "import/common/random.h"
#include "import/onnx/mappings.h"
#include "import/onnx/tensors.h"

namespace proa::onnx {
namespace {

// Gives a variable a value until the end of the scope.
template <class T>
class Scoped {
 public:
  Scoped(T& variable, T value) : variable_(variable), old_(std::exchange(variable, std::move(value))) {}
  ~Scoped() { variable_ = std::move(old_); }
  Scoped(const Scoped&) = delete;
  Scoped& operator=(const Scoped&) = delete;

 private:
  T& variable_;
  T old_;
};

template <class Results>
void bind_outputs(const Call& call, const Results& results) {
  for (size_t index = 0; index < call.output_count(); ++index) {
    if (!call.wants(index)) continue;
    if (index >= results.size()) fail(Status::unsupported, "output {} is not supported", index);
    call.frame.slots[call.node.outputs[index].slot] = results[index];
  }
}

}  // namespace

Lowerer::Lowerer(Builder& root, const std::string& path, std::optional<uint64_t> seed)
    : root_(root), module_(root.module()), external_(path, module_), seed_(seed) {}

Tensor Lowerer::decode(const StoredTensor& stored) { return decode_tensor(stored, &external_); }

Tensor Lowerer::decode(const Initializer& initializer) {
  try {
    return decode(initializer.tensor);
  } catch (const Error& error) {
    fail(error.status(), "initializer {}: {}", quote(initializer.name.text), error.what());
  }
}

void Lowerer::enter(Builder& b, Frame& frame, const GraphProto& graph, const Items& arguments) {
  check_model(arguments.size() <= graph.inputs.size(), "expected a graph with {} inputs, got one with {}",
              arguments.size(), graph.inputs.size());
  for (const Initializer& initializer : graph.initializers) {
    if (initializer.is_used) frame.slots[initializer.name.slot] = b.constant(decode(initializer));
  }
  for (size_t index = 0; index < arguments.size(); ++index) {
    const int slot = graph.inputs[index].name.slot;
    if (slot >= 0 && arguments[index].kind != Item::Kind::absent) frame.slots[slot] = arguments[index];
  }
}

Items Lowerer::lower_graph(Builder& b, Frame& frame, const GraphProto& graph, const Items& arguments,
                           Continuation then) {
  enter(b, frame, graph, arguments);
  return lower_from(b, frame, graph, 0, then);
}

Items Lowerer::lower_body(const Call& call, Builder& b, Value* iteration, const Items& arguments, Continuation then) {
  Values iterations = iterations_;
  iterations.push_back(iteration);
  const Scoped inner(iterations_, std::move(iterations));
  const Scoped origins(b.origins, b.origins);
  try {
    return lower_graph(b, call.frame, call.graph("body"), arguments, then);
  } catch (const BranchesDiffer& error) {
    fail(Status::unsupported, "{}", error.what());
  }
}

Value* Lowerer::random_key(Builder& b, std::optional<uint64_t> seed) {
  if (seed_) seed = seed_;
  auto counter = std::ranges::find(counters_, seed, &decltype(counters_)::value_type::first);
  if (counter == counters_.end()) {
    module_.states.push_back({.initial = random_start(seed), .starts_at_random = !seed});
    counter = counters_.emplace(counters_.end(), seed, root_.input({DType::u64, {}}));
  }
  Value* key = derive_key(b, counter->second, size_scalar(b, keys_++));
  for (Value* iteration : iterations_) key = derive_key(b, key, iteration);
  return key;
}

Values Lowerer::next_states() {
  Values states;
  for (const auto& [seed, counter] : counters_) states.push_back(map(root_, MapOp::add, counter, 1));
  return states;
}

void Lowerer::survey(Builder& b, Frame& frame, const GraphProto& graph, const Items& arguments) {
  enter(b, frame, graph, arguments);
  for (const int index : graph.order) {
    try {
      lower_and_bind({b, *this, frame, graph.nodes[index], kReturn});
    } catch (const Error&) {
      continue;
    }
  }
}

Items Lowerer::lower_from(Builder& b, Frame& frame, const GraphProto& graph, size_t position, Continuation then) {
  module_.budget.limits.check_nesting(depth_);
  const Scoped nested(depth_, depth_ + 1);
  for (; position < graph.order.size(); ++position) {
    const Call call = {b, *this, frame, graph.nodes[graph.order[position]], kReturn};
    try {
      locate_errors(call, [&] { lower_and_bind(call); });
      if (depth_ == 1) list_results(call);
    } catch (const BranchesDiffer&) {
      const auto rest = [&](Builder& inner, const Items& results) {
        bind_outputs(call, results);
        return lower_from(inner, frame, graph, position + 1, then);
      };
      Items results;
      locate_errors(call, [&] { results = lower_items({b, *this, frame, call.node, rest, true}); });
      return results;
    }
  }
  Items results;
  for (const ValueInfo& output : graph.outputs) results.push_back(frame.slots[output.name.slot]);
  return then(b, std::move(results));
}

void Lowerer::list_results(const Call& call) {
  for (size_t index = 0; index < call.output_count(); ++index) {
    const Name& name = call.node.outputs[index];
    const Value* value = call.wants(index) ? call.frame.slots[name.slot].tensor : nullptr;
    if (value != nullptr && !value->is_constant())
      module_.tensors.push_back({std::string(name.text), call.node.origin});
  }
}

void Lowerer::locate_errors(const Call& call, FunctionRef<void()> action) {
  module_.budget.add_nodes(1);
  call.b.origins.assign(1, call.node.origin);
  for (const Call* outer = call.frame.caller; outer != nullptr; outer = outer->frame.caller) {
    call.b.origins.push_back(outer->node.origin);
  }
  try {
    action();
  } catch (const NodeError&) {
    throw;
  } catch (const LimitExceeded&) {
    throw;
  } catch (const BranchesDiffer&) {
    throw;
  } catch (const Error& error) {
    throw NodeError(error.status(), fmt::format("{}: {}", module_.describe(call.node.origin), error.what()));
  }
}

void Lowerer::lower_and_bind(const Call& call) {
  const Mapping* mapping = call.node.mapping;
  if (call.node.function != nullptr || mapping == nullptr || mapping->to_items != nullptr) {
    bind_outputs(call, lower_items(call));
  } else if (mapping->to_tensors != nullptr) {
    bind_outputs(call, mapping->to_tensors(call));
  } else {
    bind_outputs(call, std::array{mapping->to_tensor(call)});
  }
}

Items Lowerer::lower_items(const Call& call) {
  if (call.node.function != nullptr) return call_function(call);
  if (call.node.mapping == nullptr) fail(Status::unsupported, "the operator is not supported");
  return call.node.mapping->to_items(call);
}

Items Lowerer::call_function(const Call& call) {
  const FunctionProto& function = *call.node.function;
  Frame frame = {Items(function.slots), &call};
  Items arguments;
  for (size_t index = 0; index < call.input_count(); ++index) arguments.push_back(call.item(index));
  return lower_graph(call.b, frame, function.body, arguments, call.then);
}

}  // namespace proa::onnx
