#include "report/step_facts.h"

#include <set>

namespace proa {

std::vector<int> origins_of(std::span<const Node* const> nodes) {
  std::vector<int> origins;
  std::set<int> seen;
  for (const Node* node : nodes) {
    std::ranges::copy_if(node->origins, std::back_inserter(origins), [&](int one) { return seen.insert(one).second; });
  }
  return origins;
}

std::string_view backend_name(const Step& step) { return step.backend != nullptr ? step.backend->name() : ""; }

Effort effort_of(const Step& step, const BoundSizes& sizes) {
  return step.kind == Step::Kind::kernel && step.parts.empty() ? effort_of(step.nodes, sizes) : Effort();
}

}  // namespace proa
