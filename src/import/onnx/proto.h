#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

namespace proa {
struct CustomOperator;
}

// The messages of an ONNX file. Text and tensors are views into it.
namespace proa::onnx {

struct FunctionProto;
struct GraphProto;
struct Mapping;

struct Name {
  std::string_view text;
  int slot = -1;  // set by `link`, unless the name is empty or nothing defines it
};

// A TensorProto or SparseTensorProto that is not decoded yet.
struct StoredTensor {
  std::string_view message;
  bool is_sparse = false;
};

struct Attribute {
  // The values are those of the file.
  enum class Kind : uint8_t { unstated, real, integer, text, tensor, graph, reals, integers, texts, other };

  std::string_view name;
  std::string_view reference;  // within a function: the attribute of the call that this stands for
  Kind kind = Kind::unstated;
  float real = 0;
  int64_t integer = 0;
  std::string_view text;
  StoredTensor tensor;
  std::unique_ptr<GraphProto> graph;
  std::vector<float> reals;
  std::vector<int64_t> integers;
  std::vector<std::string_view> texts;
};

struct NodeProto {
  std::string_view name;
  std::string_view op;
  std::string_view domain;  // empty for the default one
  std::string_view overload;
  std::vector<Name> inputs;
  std::vector<Name> outputs;
  std::vector<Attribute> attributes;

  // Set by `bind_operators`.
  int origin = -1;
  int opset = 0;
  const Mapping* mapping = nullptr;
  const FunctionProto* function = nullptr;
  std::shared_ptr<const CustomOperator> custom;
};

struct ValueInfo {
  Name name;
  std::string_view type = {};
};

struct Initializer {
  Name name;
  StoredTensor tensor;
  bool is_used = false;  // set by `link`
};

struct GraphProto {
  std::vector<NodeProto> nodes;
  std::vector<Initializer> initializers;
  std::vector<ValueInfo> inputs;
  std::vector<ValueInfo> outputs;
  std::vector<int> order;  // set by `link`: the nodes that the outputs need, each after those that it reads
};

struct Opset {
  std::string_view domain;
  int64_t version = 0;
};

struct FunctionProto {
  std::string_view name;
  std::string_view domain;
  std::string_view overload;
  std::vector<Opset> opsets;
  std::vector<Attribute> defaults;
  GraphProto body;
  int slots = 0;
};

struct Property {
  std::string_view key;
  std::string_view value;
};

struct ModelProto {
  int64_t ir_version = 0;
  std::vector<Opset> opsets;
  std::vector<Property> metadata;
  std::vector<FunctionProto> functions;
  GraphProto graph;
};

struct DeclaredAxis {
  int64_t size = -1;  // negative where free
  std::string_view name;
};

struct DeclaredType {
  bool is_tensor = false;
  int64_t element = 0;
  std::optional<std::vector<DeclaredAxis>> shape;
};

ModelProto parse_model(std::string_view message);
// An optional tensor counts as a tensor.
DeclaredType parse_type(std::string_view message);
Property parse_property(std::string_view message);

}  // namespace proa::onnx
