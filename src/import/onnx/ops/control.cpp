#include "import/onnx/ops/control.h"

#include "import/common/expression.h"
#include "import/onnx/lowerer.h"
#include "import/onnx/mappings.h"
#include "import/onnx/ops/sequences.h"
#include "ir/build_control.h"

namespace proa::onnx {
namespace {

// Thrown out of a branch that cannot be lowered.
struct BranchFailed : std::exception {
  BranchFailed(bool branch, const Error& error) : branch(branch), message(error.what()) {}
  bool branch;
  std::string message;
};

// What both branches must agree on for an If node to give it.
std::vector<std::pair<DType, int>> signature(const Items& results) {
  std::vector<std::pair<DType, int>> types;
  for (const Item& result : results) {
    if (result.tensor == nullptr) throw BranchesDiffer("an If gives a sequence or an empty optional as a final result");
    types.emplace_back(result.tensor->dtype(), result.tensor->rank());
  }
  return types;
}

Items lower_both(const Call& c, Value* condition, Alternative lower) {
  std::optional<std::vector<std::pair<DType, int>>> first;
  const auto build = [&](Builder& b, bool branch) {
    Items results;
    try {
      results = lower(b, branch);
    } catch (const NodeError& error) {
      throw BranchFailed(branch, error);
    }
    if (!first) first = signature(results);
    if (first != signature(results))
      throw BranchesDiffer("the type or rank of a result depends on the branch of an If");
    return tensors_of(results);
  };
  const auto taken = [&](Builder& b) { return build(b, true); };
  const auto other = [&](Builder& b) { return build(b, false); };
  // Where ranks differ it is mostly the second branch that fails, and finding that first saves lowering the rest twice.
  const Values results = c.takes_rest ? build_if(c.b, map(c.b, MapOp::bit_not, {condition}), other, taken)
                                      : build_if(c.b, condition, taken, other);
  return {results.begin(), results.end()};
}

Items lower_if(const Call& c) {
  return lower_alternatives(c, c.input(0), [&](Builder& b, bool condition) {
    return c.lowerer.lower_graph(b, c.frame, c.graph(condition ? "then_branch" : "else_branch"), {}, c.then);
  });
}

// Loop carries tensors, so a sequence travels as its ragged parts.
class CarriedItems {
 public:
  explicit CarriedItems(Items initial) : forms_(std::move(initial)) {}

  size_t size() const { return forms_.size(); }

  // Takes the first size() items.
  Values flatten(Builder& b, std::span<const Item> items) {
    Values values;
    for (size_t i = 0; i < size(); ++i) {
      if (items[i].is_sequence() != forms_[i].is_sequence() || items[i].kind == Item::Kind::absent) {
        fail(Status::unsupported, "a loop must carry a tensor or a sequence throughout");
      }
      const Item item = items[i].is_sequence() ? to_ragged(b, items[i]) : items[i];
      if (item.rank >= 0 && forms_[i].rank >= 0 && item.rank != forms_[i].rank) {
        fail(Status::unsupported, "a sequence's tensors differ in rank");
      }
      forms_[i].rank = std::max(forms_[i].rank, item.rank);
      if (item.tensor != nullptr) values.push_back(item.tensor);
      values.insert(values.end(), item.parts.begin(), item.parts.end());
    }
    return values;
  }

  // Any values after the carried ones are tensors.
  Items restore(const Values& values) const {
    Items items;
    auto next = values.begin();
    for (const Item& form : forms_) {
      Item& item = items.emplace_back(form.is_sequence() ? form : Item(*next++));
      if (!form.is_sequence()) continue;
      item.kind = Item::Kind::ragged;
      item.parts.assign(next, next + kRaggedParts);
      next += kRaggedParts;
    }
    items.insert(items.end(), next, values.end());
    return items;
  }

 private:
  Items forms_;
};

Items lower_loop(const Call& c) {
  Items initial;
  for (size_t index = 2; index < c.input_count(); ++index) initial.push_back(c.item(index));
  CarriedItems carried(initial);
  const auto finish = [&](Builder& b, const Items& results) {
    check_model(results.size() > carried.size(), "expected the body to give at least {} values, got {}",
                carried.size() + 1, results.size());
    const Values next = carried.flatten(b, std::span(results).subspan(1));
    Items flat = {results[0]};
    flat.insert(flat.end(), next.begin(), next.end());
    flat.insert(flat.end(), results.begin() + 1 + std::ssize(carried), results.end());
    return flat;
  };
  const auto body = [&](Builder& b, Value* iteration, const Values& values) {
    Items arguments = carried.restore(values);
    arguments.insert(arguments.begin(), {iteration, scalar(b, DType::boolean, 1)});
    return tensors_of(c.lowerer.lower_body(c, b, iteration, arguments, finish));
  };
  return carried.restore(build_loop(c.b, c.optional(0), c.optional(1), carried.flatten(c.b, initial), body));
}

int64_t entry(const Call& c, std::string_view name, size_t index) {
  const std::span<const int64_t> values = c.integers(name);
  check_model(values.empty() || index < values.size(), "{} is too short", name);
  return values.empty() ? 0 : values[index];
}

// `earlier_scans` keeps the random numbers of one item of a batch apart from those of the others.
Values scan(const Call& c, Builder& outer, Values inputs, Value* earlier_scans = nullptr) {
  const int64_t scanned = c.positive("num_scan_inputs");
  check_model(scanned <= std::ssize(inputs), "expected at least {} inputs, got {}", scanned, inputs.size());
  Values sources(inputs.end() - scanned, inputs.end());
  inputs.resize(inputs.size() - scanned);
  for (size_t i = 0; i < sources.size(); ++i) {
    sources[i] = move_axis(outer, sources[i], entry(c, "scan_input_axes", i), 0);
    if (entry(c, c.opset() >= 9 ? "scan_input_directions" : "directions", i) != 0)
      sources[i] = reverse(outer, sources[i], 0);
    outer.require_equal(sources[i]->dim(0), sources[0]->dim(0), "the length of a scanned input");
  }
  const auto body = [&](Builder& b, Value* iteration, const Values& states) {
    Items arguments(states.begin(), states.end());
    for (Value* source : sources) arguments.emplace_back(gather(b, source, iteration, 0));
    if (earlier_scans != nullptr) {
      iteration =
          map(b, MapOp::add, {iteration, map(b, MapOp::mul, {earlier_scans, size_scalar(b, sources[0]->dim(0))})});
    }
    Values results = tensors_of(c.lowerer.lower_body(c, b, iteration, arguments));
    results.insert(results.begin(), scalar(b, DType::boolean, 1));
    return results;
  };
  Values results = build_loop(outer, size_scalar(outer, sources[0]->dim(0)), nullptr, inputs, body);
  for (size_t i = 0; inputs.size() + i < results.size(); ++i) {
    Value*& result = results[inputs.size() + i];
    if (entry(c, "scan_output_directions", i) != 0) result = reverse(outer, result, 0);
    result = move_axis(outer, result, 0, entry(c, "scan_output_axes", i));
  }
  return results;
}

// In opset 8, everything has a batch axis in front.
Values scan_batches(const Call& c) {
  if (c.has(0)) fail(Status::unsupported, "sequence lengths are not supported in opset 8");
  const auto body = [&](Builder& b, Value* batch, const Values&) {
    Values inputs;
    for (size_t index = 1; index < c.input_count(); ++index) inputs.push_back(gather(b, c.input(index), batch, 0));
    Values results = scan(c, b, inputs, batch);
    results.insert(results.begin(), scalar(b, DType::boolean, 1));
    return results;
  };
  return build_loop(c.b, size_scalar(c.b, c.input(1)->dim(0)), nullptr, {}, body);
}

constexpr Mapping kMappings[] = {
    {"If", 1, lower_if},
    {"Loop", 1, lower_loop},
    {"Scan", 8, scan_batches},
    {"Scan", 9, [](const Call& c) { return scan(c, c.b, c.inputs()); }},
};

}  // namespace

Items lower_alternatives(const Call& c, Value* condition, Alternative lower) {
  if (const auto known = condition->scalar()) return lower(c.b, *known != 0);
  try {
    return lower_both(c, condition, lower);
  } catch (const BranchFailed& failed) {
    c.b.require_equal(c.b.read_sizes(reshape(c.b, condition, {}))[0], failed.branch ? 0 : 1,
                      fmt::format("the condition (its other branch cannot run: {})", failed.message));
    return lower(c.b, !failed.branch);
  }
}

Mappings control_mappings() { return kMappings; }

}  // namespace proa::onnx
