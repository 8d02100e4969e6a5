#pragma once

#include "core/limits.h"
#include "ir/graph.h"
#include "ir/size_table.h"

namespace proa {

// A node of the user's file. Errors, pins and reports speak of these.
struct Origin {
  std::string name;  // "#index" where the file gives none
  std::string op;
};

// A tensor that a node of the file's main graph computes, and that the option `outputs` can ask for.
struct InnerTensor {
  std::string name;
  int origin = 0;
};

struct Quantization {
  std::vector<float> scales;
  std::vector<int64_t> zero_points;
  int axis = 0;
};

struct Port {
  std::string name;
  std::vector<std::string> dim_names = {};  // empty, or the file's name for each axis
  Quantization quantization = {};
  Tensor default_value = {};  // makes an input optional
  int32_t tensor_index = -1;  // in a TFLite subgraph
};

// Throws Status::invalid_argument, naming the nearest, for an unknown name. `what` is "input" or "output".
size_t find_port(const std::vector<Port>& ports, std::string_view name, std::string_view what);

// A tensor that a Context carries from one run to the next.
struct State {
  Tensor initial;
  // Without `initial`, it starts as zeros of this shape, whose symbols are sizes of the model's inputs.
  SymShape zeros = {};
  // The uint64 counter behind unseeded random operators, which starts somewhere else each time.
  bool starts_at_random = false;
  // The next state is this one with more along axis 1. With one item in its batch, it grows where it lies.
  bool is_appended_to = false;
};

struct Metadata {
  std::string key;
  std::string value;
  bool is_text = true;
};

// A whole model. The graph's inputs are `inputs` and then `states`; its outputs are `outputs` and then the next states.
struct Module {
  SizeTable sizes;
  Graph graph;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<State> states;
  std::vector<Origin> origins;
  std::vector<InnerTensor> tensors;  // in running order, without constants
  std::vector<Metadata> metadata;
  std::vector<std::string> signatures;  // all of the file's
  // What borrowed tensors point into, such as mapped files. Released when loading ends.
  std::vector<std::shared_ptr<const void>> sources;

  std::vector<std::string> side_files;  // relative to the model's folder
  LoadBudget budget;

  int add_origin(std::string name, std::string op);
  // Such as: node "conv1" (Conv)
  std::string describe(int origin) const;
  std::string describe(const Node& node) const;
};

}  // namespace proa
