#pragma once

#include "import/onnx/call.h"
#include "import/onnx/external_data.h"

namespace proa::onnx {

// An error that names its node already.
class NodeError : public Error {
 public:
  using Error::Error;
};

// The results of an If cannot be given one static type. The answer is to lower what follows it within each branch.
class BranchesDiffer : public Error {
 public:
  explicit BranchesDiffer(const std::string& message) : Error(Status::unsupported, message) {}
};

// The continuation that does nothing more.
inline constexpr auto kReturn = [](Builder&, Items results) { return results; };

// Walks the graphs of one model, and calls each node's mapping.
class Lowerer {
 public:
  // `root` builds the main graph. Its module has its origins already.
  Lowerer(Builder& root, const std::string& path, std::optional<uint64_t> seed);

  Tensor decode(const StoredTensor& stored);
  Tensor decode(const Initializer& initializer);

  // `arguments` go to the graph's inputs; an absent one leaves room for an initializer of that name.
  Items lower_graph(Builder& b, Frame& frame, const GraphProto& graph, const Items& arguments, Continuation then);
  // The same for the body of a node that loops, past whose end no branch can reach.
  Items lower_body(const Call& call, Builder& b, Value* iteration, const Items& arguments, Continuation then = kReturn);
  // Lowers what it can and ignores errors, to learn the types around unsupported operators.
  void survey(Builder& b, Frame& frame, const GraphProto& graph, const Items& arguments);

  // How many graphs, and continuations, are being lowered within each other.
  int depth() const { return depth_; }

  // A key for import/common/random.h that differs for each node, run and iteration. The user's seed overrides the
  // node's.
  Value* random_key(Builder& b, std::optional<uint64_t> seed);
  // The next values of the module's states, which are the counters behind those keys.
  Values next_states();

 private:
  void enter(Builder& b, Frame& frame, const GraphProto& graph, const Items& arguments);
  Items lower_from(Builder& b, Frame& frame, const GraphProto& graph, size_t position, Continuation then);
  void lower_and_bind(const Call& call);
  void list_results(const Call& call);
  Items lower_items(const Call& call);
  Items call_function(const Call& call);
  void locate_errors(const Call& call, FunctionRef<void()> action);

  Builder& root_;
  Module& module_;
  ExternalData external_;

  int depth_ = 0;
  std::optional<uint64_t> seed_;
  std::vector<std::pair<std::optional<uint64_t>, Value*>> counters_;  // by seed
  int64_t keys_ = 0;
  Values iterations_;  // of the loops around the current node
};

}  // namespace proa::onnx
