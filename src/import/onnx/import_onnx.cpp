#include "import/onnx/import_onnx.h"

#include <set>

#include "core/text.h"
#include "import/onnx/bind_operators.h"
#include "import/onnx/link.h"
#include "import/onnx/lowerer.h"
#include "import/onnx/mappings.h"
#include "import/onnx/tensors.h"

namespace proa {
namespace onnx {
namespace {

std::string_view as_text(Bytes bytes) { return {reinterpret_cast<const char*>(bytes.data()), bytes.size()}; }

[[noreturn]] void fail_unknown(std::string_view what, std::string_view name, const std::vector<ValueInfo>& known) {
  std::vector<std::string> names;
  for (const ValueInfo& value : known) names.emplace_back(value.name.text);
  fail(Status::invalid_argument, "{}", unknown_name_message(what, name, names));
}

auto find_value(const std::vector<ValueInfo>& values, std::string_view name) {
  return std::ranges::find(values, name, [](const ValueInfo& value) { return value.name.text; });
}

void choose_outputs(GraphProto& graph, const std::vector<std::string>& names) {
  // Declared outputs come first, because they have types.
  std::vector<ValueInfo> known = std::move(graph.outputs);
  known.insert(known.end(), graph.inputs.begin(), graph.inputs.end());
  for (const NodeProto& node : graph.nodes) {
    for (const Name& output : node.outputs) known.push_back({output});
  }
  for (const Initializer& initializer : graph.initializers) known.push_back({initializer.name});
  std::map<std::string_view, const ValueInfo*> by_name;
  for (const ValueInfo& value : known) by_name.try_emplace(value.name.text, &value);
  graph.outputs.clear();
  for (const std::string& name : names) {
    const auto found = by_name.find(name);
    if (name.empty() || found == by_name.end()) fail_unknown("tensor", name, known);
    graph.outputs.push_back(*found->second);
  }
}

std::vector<std::string> axis_names(const DeclaredType& type, int rank) {
  if (!type.shape || std::ssize(*type.shape) != rank) return {};
  std::vector<std::string> names;
  for (const DeclaredAxis& axis : *type.shape) names.emplace_back(axis.name);
  return names;
}

class Importer {
 public:
  Importer(const ModelProto& model, int slots, const std::string& path, const ImportOptions& options, Module& module)
      : model_(model), options_(options), module_(module), lowerer_(b_, path, options.seed), frame_{Items(slots)} {}

  void run() {
    const Items arguments = add_inputs();
    Values results;
    for (const Item& result : lowerer_.lower_graph(b_, frame_, model_.graph, arguments, kReturn)) {
      const size_t index = results.size();
      const ValueInfo& output = model_.graph.outputs[index];
      if (results.emplace_back(result.tensor) == nullptr) {
        fail(Status::unsupported, "output {}: only tensors can be returned from a model", quote(output.name.text));
      }
      module_.outputs.push_back(
          {std::string(output.name.text), axis_names(parse_type(output.type), results[index]->rank())});
    }
    for (Value* state : lowerer_.next_states()) results.push_back(state);
    module_.graph.set_outputs(results);
    module_.graph.remove_unused();
  }

  [[noreturn]] void refuse(std::span<const NodeProto* const> unsupported) {
    try {
      lowerer_.survey(b_, frame_, model_.graph, add_inputs());
    } catch (const Error&) {
      frame_.slots.assign(frame_.slots.size(), {});
    }
    std::vector<std::string> lines;
    std::set<std::tuple<std::string_view, std::string_view, int>> seen;
    for (const NodeProto* node : unsupported) {
      if (seen.emplace(node->domain, node->op, node->opset).second) lines.push_back(describe_unsupported(*node));
    }
    fail(Status::unsupported, "unsupported operators: {}", join(lines, "; "));
  }

 private:
  std::string describe_unsupported(const NodeProto& node) const {
    std::vector<std::string> types;
    const bool is_in_main_graph = node.origin < std::ssize(model_.graph.nodes);
    for (const Name& input : node.inputs) {
      const Value* value = is_in_main_graph && input.slot >= 0 ? frame_.slots[input.slot].tensor : nullptr;
      if (value != nullptr) types.emplace_back(dtype_name(value->dtype()));
    }
    const bool is_too_new = node.domain.empty() && node.opset > kNewestOpset;
    return fmt::format("{} (domain {}, opset {}{}{}{}) at node {}", quote(node.op),
                       quote(node.domain.empty() ? "ai.onnx" : node.domain), node.opset,
                       is_too_new ? fmt::format(", newer than {}", kNewestOpset) : "", types.empty() ? "" : ", on ",
                       join(types, ", "), quote(module_.origins[node.origin].name));
  }

  // The initializers that are listed as inputs too, by slot. Those that must stay constants have no tensor.
  std::map<int, Tensor> input_defaults() {
    constexpr int64_t kMostOverridableElements = 1024;
    std::vector<bool> is_input(frame_.slots.size());
    for (const ValueInfo& input : model_.graph.inputs) {
      if (input.name.slot >= 0) is_input[input.name.slot] = true;
    }
    // Before IR version 4, every initializer had to be listed. A file that lists a large one follows that habit.
    bool overridable = model_.ir_version >= 4;
    std::map<int, Tensor> defaults;
    for (const Initializer& initializer : model_.graph.initializers) {
      if (initializer.name.slot < 0 || !is_input[initializer.name.slot]) continue;
      Tensor& value = defaults[initializer.name.slot];
      if (!overridable || !initializer.is_used) continue;
      value = lowerer_.decode(initializer);
      overridable = value.count() <= kMostOverridableElements;
    }
    for (auto& [slot, value] : defaults) value = overridable && value ? value.owned() : Tensor();
    return defaults;
  }

  SymShape input_shape(const std::string& name, const DeclaredType& declared, const Tensor& default_value) {
    std::vector<int64_t> sizes;
    if (const auto resized = options_.resize.find(name); resized != options_.resize.end()) {
      sizes = resized->second;
    } else if (declared.shape) {
      for (const DeclaredAxis& axis : *declared.shape) sizes.push_back(axis.size);
    } else if (default_value) {
      sizes.assign(default_value.shape().begin(), default_value.shape().end());
    } else {
      fail(Status::unsupported, "the file gives it no shape; give one with the option resize, with -1 for a free size");
    }
    SymShape shape;
    for (const int64_t size : sizes) {
      check_model(size <= SizeTable::kLargestSize, "the size {} is too large", size);
      shape.push_back(size >= 0 ? size : module_.sizes.new_size(fmt::format("{}[{}]", name, shape.size())));
    }
    return shape;
  }

  Value* add_input(const ValueInfo& input, const Tensor& default_value) {
    const std::string name(input.name.text);
    try {
      const DeclaredType declared = parse_type(input.type);
      if (!declared.is_tensor) fail(Status::unsupported, "only tensors can be passed to a model");
      Value* value = b_.input({element_type(declared.element), input_shape(name, declared, default_value)});
      check_model(!default_value || (default_value.dtype() == value->dtype() && default_value.rank() == value->rank()),
                  "its initializer has another type");
      module_.inputs.push_back({name, axis_names(declared, value->rank()), {}, default_value});
      return value;
    } catch (const Error& error) {
      fail(error.status(), "input {}: {}", quote(name), error.what());
    }
  }

  Items add_inputs() {
    const std::map<int, Tensor> defaults = input_defaults();
    std::set<int> seen;
    Items arguments;
    for (const ValueInfo& input : model_.graph.inputs) {
      const auto found = defaults.find(input.name.slot);
      const Tensor default_value = found != defaults.end() ? found->second : Tensor();
      const bool is_constant = found != defaults.end() && !default_value;
      const bool is_new = input.name.slot >= 0 && seen.insert(input.name.slot).second;
      arguments.emplace_back(is_new && !is_constant ? add_input(input, default_value) : nullptr);
    }
    return arguments;
  }

  const ModelProto& model_;
  const ImportOptions& options_;
  Module& module_;
  Builder b_{module_, module_.graph};
  Lowerer lowerer_;
  Frame frame_;
};

}  // namespace
}  // namespace onnx

void import_onnx(Bytes bytes, const std::string& path, const ImportOptions& options, Module& module) {
  onnx::ModelProto model = onnx::parse_model(onnx::as_text(bytes));
  onnx::GraphProto& graph = model.graph;
  if (!options.signature.empty()) {
    fail(Status::invalid_argument, "unknown signature {}: an ONNX model has none", quote(options.signature));
  }
  for (const auto& [name, shape] : options.resize) {
    if (onnx::find_value(graph.inputs, name) == graph.inputs.end()) onnx::fail_unknown("input", name, graph.inputs);
  }
  if (!options.outputs.empty()) onnx::choose_outputs(graph, options.outputs);
  check_model(!graph.outputs.empty(), "the model has no outputs");
  for (const onnx::Property& entry : model.metadata) {
    module.metadata.push_back({std::string(entry.key), std::string(entry.value)});
  }

  const int slots = onnx::link(graph);
  const std::vector<const onnx::NodeProto*> unsupported = onnx::bind_operators(model, module, options.operators);
  onnx::Importer importer(model, slots, path, options, module);
  if (!unsupported.empty()) importer.refuse(unsupported);
  importer.run();
}

Tensor import_onnx_tensor(Bytes bytes) { return onnx::decode_tensor({onnx::as_text(bytes)}, nullptr); }

}  // namespace proa
