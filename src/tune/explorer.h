#pragma once

#include <set>

#include "tune/step_timer.h"

namespace proa {

// Makes up plans that hold as many untimed offers as they can.
class Explorer {
 public:
  // The market's timings tell what has been timed. Other back ends get only what `backend` does not offer.
  Placement place(const Market& market, const Backend& backend);
  // Grows with each plan that holds something new.
  size_t tried_count() const { return tried_.size(); }

 private:
  // Those that have been in a plan, whether or not they ran: by back end, kind and shapes.
  std::set<std::tuple<std::string, Work::Kind, std::string>> tried_;
};

// The rows that are not `known` yet. The machine's speed drifts, and they are corrected by what the others show of
// that.
std::vector<StepTimer::Row> new_rows(const Timings& known, std::span<const StepTimer::Row> rows);

}  // namespace proa
