#pragma once

#include "schedule/market.h"

namespace proa {

struct Choice {
  Candidate candidate;
  std::string reason;
};

struct Placement {
  std::vector<Choice> choices;  // which cover each node that needs a kernel once
  // Set where steps should run side by side: the share of their summed times that a run then takes.
  std::optional<double> overlap = {};
};

// Decides who runs what, for one graph of a model after another.
class Scheduler {
 public:
  virtual ~Scheduler() = default;
  virtual Placement place(const Market& market) = 0;
};

// Goes down the graph, and lets `choose` take one of the candidates for each node that is still uncovered.
Placement place_in_running_order(const Market& market, Market::Breadth breadth,
                                 FunctionRef<Choice(std::vector<Candidate>&)> choose);

Placement follow(const SavedPlan& plan, const Market& market);

// Gives each node to the first back end that offers to run it.
class OrderScheduler final : public Scheduler {
 public:
  Placement place(const Market& market) override;
};

// Follows the plan that tuning saved for this model, if there is one, and otherwise goes by cost.
class DefaultScheduler final : public Scheduler {
 public:
  Placement place(const Market& market) override;

 private:
  const SavedPlan* saved_ = nullptr;
};

// What a saved plan is filed under: a digest of the graph, the back ends, pins, threads and precision.
std::string fingerprint(const Module& module, const Roster& roster);

}  // namespace proa
