#include "import/tflite/importer.h"

#include <set>

#include "core/text.h"
#include "import/common/random.h"
#include "import/tflite/constant.h"
#include "import/tflite/lowerings.h"
#include "import/tflite/scope.h"

namespace proa::tflite {
namespace {

// Such as: SKIP_GRAM (version 1; string)
std::string describe_unsupported(const OperatorCode& code, const FileOperator& op, const Subgraph& graph) {
  std::vector<std::string> types;
  for (const int32_t index : op.inputs) {
    if (index >= 0) types.emplace_back(graph.tensors[index].type.name);
  }
  return fmt::format("{} (version {}; {})", code.is_custom ? "custom " + quote(code.name) : code.name, code.version,
                     types.empty() ? "no inputs" : join(types, ", "));
}

}  // namespace

Importer::Importer(const File& file, Builder& b, const ImportOptions& options)
    : file_(file), b_(b), options_(options), first_origins_(file.subgraphs.size(), -1) {
  for (const OperatorCode& code : file.codes) {
    lowerings_.push_back(custom_operator(lowerings_.size()) ? &kCustomLowering : find_lowering(code));
  }
  find_changes();
}

std::shared_ptr<const CustomOperator> Importer::custom_operator(size_t code) const {
  const auto found = options_.operators.find(file_.codes[code].name);
  return found != options_.operators.end() ? found->second : nullptr;
}

std::vector<size_t> Importer::called_subgraphs(const FileOperator& op) const {
  std::vector<size_t> called;
  if (lowerings_[op.code] == nullptr) return called;
  for (const int field : subgraph_fields(lowering(op).name)) {
    file_.subgraph(called.emplace_back(op.options.get<uint32_t>(field)));
  }
  return called;
}

void Importer::find_changes() {
  changes_variables_.assign(file_.subgraphs.size(), false);
  std::vector<std::vector<size_t>> callers(file_.subgraphs.size());
  std::vector<size_t> pending;
  for (size_t index = 0; index < file_.subgraphs.size(); ++index) {
    const Subgraph& graph = file_.subgraphs[index];
    if (std::ranges::any_of(graph.tensors, &FileTensor::is_variable)) pending.push_back(index);
    for (const FileOperator& op : graph.operators) {
      const std::string& name = file_.codes[op.code].name;
      if (name == kAssignVariable || draws_random_numbers(name)) pending.push_back(index);
      for (const size_t called : called_subgraphs(op)) callers[called].push_back(index);
    }
  }
  while (!pending.empty()) {
    const size_t index = pending.back();
    pending.pop_back();
    if (changes_variables_[index]) continue;
    changes_variables_[index] = true;
    pending.insert(pending.end(), callers[index].begin(), callers[index].end());
  }
}

bool Importer::changes_variables(size_t subgraph) const { return changes_variables_.at(subgraph); }

bool Importer::has_effects(const FileOperator& op) const {
  return file_.codes[op.code].name == kAssignVariable ||
         std::ranges::any_of(called_subgraphs(op), [&](size_t called) { return changes_variables(called); });
}

std::vector<size_t> Importer::needed_operators(size_t subgraph, std::span<const int32_t> wanted) {
  const Subgraph& graph = file_.subgraph(subgraph);

  std::vector<bool> is_read(graph.tensors.size());
  for (const int32_t index : wanted) is_read[index] = true;
  const auto is_wanted = [&](int32_t index) { return index >= 0 && is_read[index]; };
  const auto is_wanted_state = [&](int32_t index) { return is_wanted(index) && graph.tensors[index].is_variable; };
  std::vector<size_t> needed;
  for (size_t index = graph.operators.size(); index-- > 0;) {
    const FileOperator& op = graph.operators[index];
    if (std::ranges::none_of(op.outputs, is_wanted) && std::ranges::none_of(op.inputs, is_wanted_state) &&
        !has_effects(op))
      continue;
    needed.push_back(index);
    for (const int32_t input : op.inputs) {
      if (input >= 0) is_read[input] = true;
    }
  }
  std::ranges::reverse(needed);
  return needed;
}

void Importer::add_variable_tensors(size_t subgraph) {
  const std::vector<FileTensor>& tensors = file_.subgraphs[subgraph].tensors;
  for (int32_t index = 0; index < std::ssize(tensors); ++index) {
    if (!tensors[index].is_variable) continue;
    check_supported(tensors[index]);
    add_state(variable_of_tensor(subgraph, index), {initial_value(tensors[index], b_.module().budget)}, variables_);
  }
}

// Reports all unsupported operators at once, and makes states of the variable tensors and the random counter.
void Importer::survey(size_t subgraph, std::span<const int32_t> wanted) {
  std::set<std::string> unsupported;
  std::set<size_t> seen = {subgraph};
  for (std::vector<size_t> pending = {subgraph}; !pending.empty();) {
    const size_t current = pending.back();
    pending.pop_back();
    const Subgraph& graph = file_.subgraph(current);
    for (const size_t index : needed_operators(current, current == subgraph ? wanted : graph.outputs)) {
      const FileOperator& op = graph.operators[index];
      const OperatorCode& code = file_.codes[op.code];
      if (lowerings_[op.code] == nullptr) unsupported.insert(describe_unsupported(code, op, graph));
      if (draws_random_numbers(code.name)) {
        add_state(variable_named(kRandomCounter),
                  {.initial = random_start(options_.seed), .starts_at_random = !options_.seed}, variables_);
      }
      if (current == subgraph && code.name != kCallOnce && has_effects(op)) assigns_in_runs_ = true;
      for (const size_t called : called_subgraphs(op)) {
        if (seen.insert(called).second) pending.push_back(called);
      }
    }
    add_variable_tensors(current);
  }
  if (unsupported.empty()) return;
  fail(Status::unsupported, "unsupported operator{}: {}", unsupported.size() > 1 ? "s" : "",
       join(std::vector(unsupported.begin(), unsupported.end()), ", "));
}

Values Importer::run(size_t subgraph, const Values& inputs, std::span<const int32_t> wanted) {
  survey(subgraph, wanted);
  return Scope(*this, b_, subgraph, variables_).run(inputs, wanted);
}

Values Importer::call(Builder& b, size_t subgraph, const Values& inputs, Variables& variables) {
  b.module().budget.limits.check_nesting(++depth_);
  Values results = Scope(*this, b, subgraph, variables).run(inputs, file_.subgraph(subgraph).outputs);
  --depth_;
  return results;
}

void Importer::initialize(size_t subgraph, Variables& variables) {
  if (depth_ > 0) fail(Status::unsupported, "variables can be initialized only from the main graph");
  Variables assigned;
  Graph unused;
  Builder b(b_.module(), unused);
  call(b, subgraph, {}, assigned);
  for (const auto& [variable, value] : assigned) {
    if (!value->is_constant()) fail(Status::unsupported, "a variable's initial value must be a constant");
    if (assigns_in_runs_) {
      add_state(variable, {value->constant.owned()}, variables);
    } else {
      variables[variable] = b_.constant(value->constant);
    }
  }
}

void Importer::add_state(int variable, const State& state, Variables& variables) {
  if (variables.contains(variable)) return;
  b_.module().states.push_back(state);
  variables[variable] = b_.input({state.initial.dtype(), to_symbolic(state.initial.shape())});
  states_.emplace_back(variable, variables[variable]);
}

Values Importer::next_states() {
  Values next;
  for (const auto& [variable, input] : states_) {
    const Value* value = next.emplace_back(variables_.at(variable));
    if (value->dtype() != input->dtype() || value->rank() != input->rank()) {
      fail(Status::unsupported, "a variable changes from {} to {}", to_string(input->type), to_string(value->type));
    }
    for (int axis = 0; axis < value->rank(); ++axis) {
      b_.require_equal(value->dim(axis), input->dim(axis), "the size of a variable");
    }
  }
  return next;
}

int Importer::first_origin(size_t subgraph) {
  if (first_origins_[subgraph] >= 0) return first_origins_[subgraph];
  Module& module = b_.module();
  first_origins_[subgraph] = static_cast<int>(module.origins.size());
  // Operators have no names of their own, so they go by their first output's.
  const Subgraph& graph = file_.subgraphs[subgraph];
  for (const FileOperator& op : graph.operators) {
    module.add_origin(std::string(op.outputs.empty() ? "" : graph.tensors[op.outputs[0]].name),
                      file_.codes[op.code].name);
  }
  return first_origins_[subgraph];
}

int Importer::variable_named(const std::string& name) {
  return variable_numbers_.try_emplace(name, static_cast<int>(variable_numbers_.size())).first->second;
}

int Importer::variable_of_tensor(size_t subgraph, int32_t index) {
  return variable_named(fmt::format("tensor {} of subgraph {}", index, subgraph));
}

}  // namespace proa::tflite
