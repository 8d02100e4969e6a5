#pragma once

#include "tune/trial.h"

namespace proa {

// The model that is being tuned, under one schedule.
struct Loaded {
  std::shared_ptr<const void> owner;
  const Module& module;
  const Roster& roster;
  const Schedule& schedule;
  Trial trial;
};

struct TuneRequest {
  // Loads the model anew, without timings.
  FunctionRef<Loaded(Scheduler&, bool dataflow)> load;
  std::optional<bool> dataflow;  // where the user has chosen the executor
  double budget_seconds;
  // Told what share is done, and what is next. It throws to stop the tuning.
  FunctionRef<void(double done, const std::string& doing)> progress;
};

struct Tuning {
  struct Plan {
    std::string name;
    bool dataflow;
    double ns;
  };
  std::vector<Plan> plans;  // that were timed whole; the default first
  size_t fastest = 0;
  double predicted_ns = 0;  // for the fastest
  size_t steps_timed = 0;
  bool is_complete = true;  // whether the budget sufficed for every offer
};

// Times offers in place, in plans made up to hold as many untimed ones as they can. Then it times the plans that look
// best against the plain ones. What `known` has is not looked for again; what is measured goes into `found`.
Tuning tune(const TuneRequest& request, Timings known, Timings& found);

}  // namespace proa
