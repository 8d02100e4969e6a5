#pragma once

#include <map>

#include "import/import.h"
#include "import/tflite/operation.h"

namespace proa::tflite {

// The current value of each variable, by its number. Resource variables and variable tensors are both threaded through
// the graph as ordinary values, and a resource handle is a constant that holds the number.
using Variables = std::map<int, Value*>;

// Lowers one file into a module, which may hold others too.
class Importer {
 public:
  // `b` builds the module's main graph, which must have all its inputs already.
  Importer(const File& file, Builder& b, const ImportOptions& options);

  // Gives the values of the tensors `wanted`, and adds the states that the subgraph needs to the module.
  Values run(size_t subgraph, const Values& inputs, std::span<const int32_t> wanted);
  // What those states hold at the end of a run, in order.
  Values next_states();

  // The rest serves scopes and lowerings.
  const File& file() const { return file_; }
  const Lowering& lowering(const FileOperator& op) const { return *lowerings_[op.code]; }
  // Null unless the application defines it.
  std::shared_ptr<const CustomOperator> custom_operator(size_t code) const;
  // Lowers a whole subgraph in place.
  Values call(Builder& b, size_t subgraph, const Values& inputs, Variables& variables);
  // Runs a subgraph now; the variables that it assigns become states.
  void initialize(size_t subgraph, Variables& variables);
  // The indices of the operators that compute `wanted` or assign variables, in order.
  std::vector<size_t> needed_operators(size_t subgraph, std::span<const int32_t> wanted);
  // Whether a subgraph, or one that it calls, may change a variable.
  bool changes_variables(size_t subgraph) const;
  int first_origin(size_t subgraph);
  int variable_named(const std::string& name);
  int variable_of_tensor(size_t subgraph, int32_t index);

 private:
  std::vector<size_t> called_subgraphs(const FileOperator& op) const;
  void find_changes();
  bool has_effects(const FileOperator& op) const;
  void add_variable_tensors(size_t subgraph);
  void survey(size_t subgraph, std::span<const int32_t> wanted);
  void add_state(int variable, const State& state, Variables& variables);

  const File& file_;
  Builder& b_;
  const ImportOptions& options_;
  std::vector<const Lowering*> lowerings_;  // for each of File::codes; null where it is not supported
  std::vector<bool> changes_variables_;     // for each subgraph
  std::vector<int> first_origins_;          // for each subgraph; -1 until it is used
  std::map<std::string, int> variable_numbers_;
  Variables variables_;
  std::vector<std::pair<int, const Value*>> states_;  // variables and their inputs
  bool assigns_in_runs_ = false;                      // if not, resource variables are constants
  int depth_ = 0;
};

}  // namespace proa::tflite
