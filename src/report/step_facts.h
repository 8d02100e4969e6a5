#pragma once

#include "ir/effort.h"
#include "schedule/schedule.h"

namespace proa {

// The nodes of the file that a step covers, as indices of Module::origins. The main one is first.
std::vector<int> origins_of(std::span<const Node* const> nodes);
inline std::vector<int> origins_of(const Step& step) { return origins_of(step.nodes); }
// Empty for a step that the executor runs itself.
std::string_view backend_name(const Step& step);

// Apart from the steps inside it.
Effort effort_of(const Step& step, const BoundSizes& sizes);

}  // namespace proa
