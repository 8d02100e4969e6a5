#pragma once

#include <cstdint>
#include <vector>

namespace proa {

// CLOCK_MONOTONIC, in nanoseconds: the clock of all events and timers.
int64_t now_ns();
constexpr double to_ms(int64_t ns) { return static_cast<double>(ns) / 1e6; }

// The lower of the middle two, where there are two.
double median(std::vector<double> times);

}  // namespace proa
