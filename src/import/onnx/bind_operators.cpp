#include "import/onnx/bind_operators.h"

#include <map>
#include <tuple>

#include "import/onnx/link.h"
#include "import/onnx/mappings.h"
#include "import/onnx/ops/custom.h"

namespace proa::onnx {
namespace {

// A graph's own nodes come first, so that "#index" is a node's position in the main graph.
void add_origins(GraphProto& graph, Module& module) {
  for (NodeProto& node : graph.nodes) node.origin = module.add_origin(std::string(node.name), std::string(node.op));
  for (NodeProto& node : graph.nodes) {
    for (Attribute& attribute : node.attributes) {
      if (attribute.graph) add_origins(*attribute.graph, module);
    }
  }
}

class Binder {
 public:
  Binder(ModelProto& model, const CustomOperators& custom) : model_(model), custom_(custom) {
    for (FunctionProto& function : model.functions) {
      functions_[{function.domain, function.name, function.overload}] = {&function};
    }
  }

  std::vector<const NodeProto*> run() {
    bind_graph(model_.graph, model_.opsets);
    while (!pending_.empty()) {
      FunctionProto& function = *pending_.back();
      pending_.pop_back();
      function.slots = link(function.body);
      bind_graph(function.body, function.opsets);
    }
    return std::move(unsupported_);
  }

 private:
  struct Function {
    FunctionProto* proto = nullptr;
    bool is_called = false;
  };

  int version(std::string_view domain, std::span<const Opset> opsets) const {
    for (const std::span<const Opset> list : {opsets, std::span<const Opset>(model_.opsets)}) {
      const auto found = std::find_if(list.rbegin(), list.rend(), [&](const Opset& o) { return o.domain == domain; });
      if (found != list.rend()) return static_cast<int>(std::clamp<int64_t>(found->version, 0, INT32_MAX));
    }
    // Tools that add ONNX Runtime's operators to a model often forget to import their domain.
    return domain == kMicrosoft ? 1 : 0;
  }

  bool bind_custom(NodeProto& node) const {
    static constexpr Mapping kCustom("", 0, lower_custom);
    if (custom_.empty()) return false;
    auto found = custom_.find(fmt::format("{}::{}", node.domain.empty() ? "ai.onnx" : node.domain, node.op));
    if (found == custom_.end()) found = custom_.find(node.op);
    if (found == custom_.end()) return false;
    node.custom = found->second;
    node.mapping = &kCustom;
    return true;
  }

  void bind_node(NodeProto& node) {
    if (bind_custom(node)) return;
    node.mapping = find_mapping(node.domain, node.op, node.opset);
    const auto found = functions_.find({node.domain, node.op, node.overload});
    if (found != functions_.end()) {
      node.function = found->second.proto;
      if (!std::exchange(found->second.is_called, true)) pending_.push_back(found->second.proto);
    } else if (node.mapping == nullptr) {
      unsupported_.push_back(&node);
    }
  }

  void bind_graph(GraphProto& graph, std::span<const Opset> opsets) {
    for (const int index : graph.order) {
      NodeProto& node = graph.nodes[index];
      node.opset = version(node.domain, opsets);
      bind_node(node);
      for (Attribute& attribute : node.attributes) {
        if (attribute.graph) bind_graph(*attribute.graph, opsets);
      }
    }
  }

  ModelProto& model_;
  const CustomOperators& custom_;
  std::map<std::tuple<std::string_view, std::string_view, std::string_view>, Function> functions_;
  std::vector<FunctionProto*> pending_;
  std::vector<const NodeProto*> unsupported_;
};

}  // namespace

std::vector<const NodeProto*> bind_operators(ModelProto& model, Module& module, const CustomOperators& custom) {
  add_origins(model.graph, module);
  for (FunctionProto& function : model.functions) add_origins(function.body, module);
  return Binder(model, custom).run();
}

}  // namespace proa::onnx
