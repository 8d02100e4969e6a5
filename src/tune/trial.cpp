#include "tune/trial.h"

namespace proa {

double Trial::run() {
  context_.reset();
  const int64_t begin_ns = now_ns();
  context_.run(inputs_, [&](size_t index, size_t bytes) { return outputs_[index].reserve(bytes); });
  return static_cast<double>(now_ns() - begin_ns);
}

Trial::Measured Trial::measure(double seconds, const Timings& transfers, bool overlaps) {
  constexpr size_t kFewestRounds = 3;
  constexpr double kSettledNs = 300'000;
  StepTimer timer;
  std::vector<double> times;
  run();
  const int64_t begin_ns = now_ns();
  while (times.size() < kFewestRounds || to_ms(now_ns() - begin_ns) < seconds * 1000) {
    context_.observe(&timer);
    run();
    context_.observe(nullptr);
    // A short run is slower just after an observed one.
    double spent = 0;
    double last = 0;
    while (spent < kSettledNs) spent += last = run();
    times.push_back(last);
  }
  Measured measured = {timer.rows(), median(std::move(times))};
  if (!overlaps) calibrate(measured.rows, transfers, measured.run_ns);
  return measured;
}

}  // namespace proa
