#pragma once

#include "schedule/scheduler.h"

namespace proa {

// Nothing for a candidate that must not be taken. A node's first candidate stands in where all are ruled out.
using Pricing = FunctionRef<std::optional<Price>(const Candidate&)>;

// By the market's timings, or else by estimate. Only a usual offer is trusted without a measurement.
std::optional<Price> known_price(const Market& market, const Candidate& candidate);

// The placement of the least total time, with transfers. Steps go side by side if that promises at most
// `worthwhile_overlap` of the time in turn.
Placement place_by_cost(const Market& market, Market::Breadth breadth, Pricing pricing,
                        double worthwhile_overlap = 0.75);

}  // namespace proa
