#include "plan/plan.h"

#include "backend/arena_layout.h"

namespace proa {
namespace {

int64_t element_count(const Value* value, const BoundSizes& sizes) {
  int64_t count = 1;
  for (const Dim dim : value->shape()) {
    if (__builtin_mul_overflow(count, sizes(dim), &count)) return sizes(value->shape()).count();
  }
  return count;
}

size_t bytes_of(const Value* value, const BoundSizes& sizes) {
  return byte_size(value->dtype(), element_count(value, sizes));
}

void check(const Requirement& requirement, const BoundSizes& sizes) {
  const int64_t actual = sizes(requirement.actual);
  const int64_t expected = sizes(requirement.expected);
  if (requirement.kind == Requirement::Kind::equal ? actual == expected : actual >= expected) return;
  const auto explained = [](Dim dim, int64_t value) {
    return dim.is_known() ? std::to_string(value) : fmt::format("{} (from {})", value, to_string(dim));
  };
  throw Error(Status::invalid_argument,
              requirement.complaint(explained(requirement.actual, actual), explained(requirement.expected, expected)));
}

}  // namespace

Plan::Plan(const Module& module, const Segment& bound, std::span<const int64_t> symbols, int threads)
    : segment(&bound), sizes(module.sizes, symbols) {
  key.reserve(bound.symbols.size());
  for (const SymbolId symbol : bound.symbols) key.push_back(symbols[symbol]);
  calls.reserve(bound.steps.size());
  offsets.reserve(bound.temporaries.size());

  ArenaLayout arena;
  std::optional<DataflowArena> concurrent;
  if (bound.dataflow) concurrent.emplace(*bound.dataflow);
  size_t returned_bytes = 0;
  int origin = -1;
  try {
    for (const Requirement* requirement : bound.requirements) {
      origin = requirement->origin;
      check(*requirement, sizes);
    }
    auto temporary = bound.temporaries.begin();
    for (const auto& [step, first_argument] : bound.steps) {
      origin = step->nodes[0]->origins.empty() ? -1 : step->nodes[0]->origins[0];
      bool has_work = false;
      for (const Value* output : step->outputs()) {
        const size_t bytes = bytes_of(output, sizes);
        has_work = has_work || bytes > 0;
        if (temporary == bound.temporaries.end() || temporary->value != output) {
          returned_bytes += result_bytes.emplace_back(bytes);
          continue;
        }
        offsets.push_back(concurrent ? concurrent->place(bytes, offsets.size(), temporary->first)
                                     : arena.place(bytes, temporary->first, temporary->last));
        ++temporary;
      }
      // Before the kernel makes tables of these sizes.
      module.budget.limits.check_memory(returned_bytes + (concurrent ? concurrent->bytes() : arena.bytes()), "a run");
      const auto& call = calls.emplace_back(has_work ? step->kernel->bind(sizes, threads) : nullptr);
      if (call) scratch_bytes = std::max(scratch_bytes, align_up(call->scratch_bytes));
      if (concurrent) costs.push_back(static_cast<float>(step->backend->estimate(step->nodes, sizes, 1)));
    }
    origin = -1;
    handed_shapes.reserve(bound.handed_values.size());
    for (const Value* value : bound.handed_values) handed_shapes.push_back(sizes(value->shape()));
  } catch (const Error& error) {
    fail(error.status(), "the sizes do not fit {}: {}", module.describe(origin), error.what());
  }
  if (concurrent) ranks = bound.dataflow->rank(costs);
  scratch_offset = concurrent ? concurrent->bytes() : arena.bytes();
  arena_bytes = scratch_offset + scratch_bytes * (concurrent ? threads : 1);
  module.budget.limits.check_memory(returned_bytes + arena_bytes, "a run");
}

size_t Plan::footprint(size_t expression_count) const {
  constexpr size_t kTypicalCall = 384;
  return sizeof(Plan) + calls.size() * kTypicalCall + handed_shapes.size() * sizeof(Shape) +
         expression_count * sizeof(int64_t);
}

}  // namespace proa
