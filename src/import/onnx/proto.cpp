#include "import/onnx/proto.h"

#include <algorithm>

#include "core/error.h"
#include "core/limits.h"
#include "import/onnx/wire.h"

// The field numbers are those of onnx.proto.
namespace proa::onnx {
namespace {

GraphProto parse_graph(std::string_view message, int depth);

// The last field of that number, or an empty view.
std::string_view find_bytes(std::string_view message, uint32_t number) {
  std::string_view found;
  for (Fields field(message); field.next();) {
    if (field.number() == number) found = field.bytes();
  }
  return found;
}

std::string_view canonical_domain(std::string_view domain) { return domain == "ai.onnx" ? "" : domain; }

std::string_view tensor_name(std::string_view tensor) { return find_bytes(tensor, 8); }

Attribute::Kind attribute_kind(int64_t type) {
  return static_cast<Attribute::Kind>(std::clamp<int64_t>(type, 0, static_cast<int64_t>(Attribute::Kind::other)));
}

Attribute parse_attribute(std::string_view message, int depth) {
  Attribute attribute;
  for (Fields field(message); field.next();) {
    switch (field.number()) {
      case 1: attribute.name = field.bytes(); break;
      case 2: attribute.real = field.real(); break;
      case 3: attribute.integer = field.integer(); break;
      case 4: attribute.text = field.bytes(); break;
      case 5: attribute.tensor = {field.bytes()}; break;
      case 6: attribute.graph = std::make_unique<GraphProto>(parse_graph(field.bytes(), depth + 1)); break;
      case 7: field.append_to(attribute.reals); break;
      case 8: field.append_to(attribute.integers); break;
      case 9: attribute.texts.push_back(field.bytes()); break;
      case 20: attribute.kind = attribute_kind(field.integer()); break;
      case 21: attribute.reference = field.bytes(); break;
      case 22: attribute.tensor = {field.bytes(), true}; break;
      default: break;
    }
  }
  return attribute;
}

NodeProto parse_node(std::string_view message, int depth) {
  NodeProto node;
  for (Fields field(message); field.next();) {
    switch (field.number()) {
      case 1: node.inputs.push_back({field.bytes()}); break;
      case 2: node.outputs.push_back({field.bytes()}); break;
      case 3: node.name = field.bytes(); break;
      case 4: node.op = field.bytes(); break;
      case 5: node.attributes.push_back(parse_attribute(field.bytes(), depth)); break;
      case 7: node.domain = canonical_domain(field.bytes()); break;
      case 8: node.overload = field.bytes(); break;
      default: break;
    }
  }
  return node;
}

ValueInfo parse_value_info(std::string_view message) { return {{find_bytes(message, 1)}, find_bytes(message, 2)}; }

GraphProto parse_graph(std::string_view message, int depth) {
  Limits{.nesting = Limits::kMostNesting}.check_nesting(depth);
  GraphProto graph;
  for (Fields field(message); field.next();) {
    switch (field.number()) {
      case 1: graph.nodes.push_back(parse_node(field.bytes(), depth)); break;
      case 5: graph.initializers.push_back({{tensor_name(field.bytes())}, {field.bytes()}}); break;
      case 11: graph.inputs.push_back(parse_value_info(field.bytes())); break;
      case 12: graph.outputs.push_back(parse_value_info(field.bytes())); break;
      case 15:
        graph.initializers.push_back({{tensor_name(find_bytes(field.bytes(), 1))}, {field.bytes(), true}});
        break;
      default: break;
    }
  }
  return graph;
}

Opset parse_opset(std::string_view message) {
  Opset opset;
  for (Fields field(message); field.next();) {
    if (field.number() == 1) opset.domain = canonical_domain(field.bytes());
    if (field.number() == 2) opset.version = field.integer();
  }
  return opset;
}

FunctionProto parse_function(std::string_view message) {
  FunctionProto function;
  for (Fields field(message); field.next();) {
    switch (field.number()) {
      case 1: function.name = field.bytes(); break;
      case 4: function.body.inputs.push_back({{field.bytes()}}); break;
      case 5: function.body.outputs.push_back({{field.bytes()}}); break;
      case 7: function.body.nodes.push_back(parse_node(field.bytes(), 0)); break;
      case 9: function.opsets.push_back(parse_opset(field.bytes())); break;
      case 10: function.domain = canonical_domain(field.bytes()); break;
      case 11: function.defaults.push_back(parse_attribute(field.bytes(), 0)); break;
      case 13: function.overload = field.bytes(); break;
      default: break;
    }
  }
  return function;
}

std::vector<DeclaredAxis> parse_shape(std::string_view message) {
  std::vector<DeclaredAxis> shape;
  for (Fields dim(message); dim.next();) {
    if (dim.number() != 1) continue;
    DeclaredAxis& axis = shape.emplace_back();
    for (Fields field(dim.bytes()); field.next();) {
      if (field.number() == 1) axis.size = field.integer();
      if (field.number() == 2) axis.name = field.bytes();
    }
  }
  return shape;
}

}  // namespace

ModelProto parse_model(std::string_view message) {
  check_model(message.size() <= UINT32_MAX, "an ONNX file holds less than 4 GiB; larger weights go in external data");
  ModelProto model;
  bool has_graph = false;
  for (Fields field(message); field.next();) {
    switch (field.number()) {
      case 1: model.ir_version = field.integer(); break;
      case 7:
        model.graph = parse_graph(field.bytes(), 0);
        has_graph = true;
        break;
      case 8: model.opsets.push_back(parse_opset(field.bytes())); break;
      case 14: model.metadata.push_back(parse_property(field.bytes())); break;
      case 25: model.functions.push_back(parse_function(field.bytes())); break;
      default: break;
    }
  }
  check_model(has_graph, "the ONNX model has no graph");
  check_model(!model.opsets.empty(), "the ONNX model names no opset; it may be cut short");
  return model;
}

DeclaredType parse_type(std::string_view message) {
  if (const std::string_view optional = find_bytes(message, 9); !optional.empty()) message = find_bytes(optional, 1);
  const std::string_view tensor = find_bytes(message, 1);
  DeclaredType type;
  type.is_tensor = !tensor.empty();
  for (Fields field(tensor); field.next();) {
    if (field.number() == 1) type.element = field.integer();
    if (field.number() == 2) type.shape = parse_shape(field.bytes());
  }
  return type;
}

Property parse_property(std::string_view message) { return {find_bytes(message, 1), find_bytes(message, 2)}; }

}  // namespace proa::onnx
