#pragma once

#include "exec/context.h"
#include "tune/step_timer.h"

namespace proa {

// A loaded model, run again and again on the same inputs, each time from fresh state.
class Trial {
 public:
  Trial(Context context, size_t output_count, std::vector<TensorRef> inputs)
      : context_(std::move(context)), outputs_(output_count), inputs_(std::move(inputs)) {}

  // Nanoseconds.
  double run();

  struct Measured {
    std::vector<StepTimer::Row> rows;  // calibrated, unless the steps overlap
    double run_ns;
  };
  // Takes at least three runs with the timer and as many without.
  Measured measure(double seconds, const Timings& transfers, bool overlaps);

  std::span<const int64_t> symbols() const { return context_.symbols(); }

 private:
  Context context_;
  std::vector<Buffer> outputs_;
  std::vector<TensorRef> inputs_;
};

}  // namespace proa
