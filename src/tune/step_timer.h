#pragma once

#include "exec/observer.h"

namespace proa {

// Keeps recent times of each step at each size, as timings file them.
class StepTimer final : public Observer {
 public:
  struct Row {
    const Step* step;
    std::vector<Work> work;  // one, or for a run on a device its transfers
    double calls;            // in one run
    double ns;               // of one call; 0 for a run on a device
  };

  void begin_run() override { ++runs_; }
  void end_run(const char*) override {}
  void begin_step(const StepEvent&) override {}
  void end_step(const StepEvent& event) override;

  std::vector<Row> rows() const;

 private:
  struct Tally {
    std::vector<Work> work;
    size_t calls = 0;
    std::array<float, 15> recent = {};
  };
  int64_t runs_ = 0;
  std::map<std::pair<const Step*, size_t>, Tally> tallies_;  // by step and a hash of its sizes
};

// What a step does at these sizes: one piece of work, or for a run on a device its transfers.
std::vector<Work> work_of(const Step& step, const BoundSizes& sizes);

// The time of one run by these timings, were its steps to run in turn.
double predict(const Timings& timings, std::span<const StepTimer::Row> rows);

// Takes out what observing adds, so that the rows and the transfers add up to the time of an unobserved run.
void calibrate(std::span<StepTimer::Row> rows, const Timings& transfers, double run_ns);

void record(std::span<const StepTimer::Row> rows, Timings& timings);

}  // namespace proa
