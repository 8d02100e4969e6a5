#pragma once

#include "core/work_log.h"
#include "schedule/schedule.h"

namespace proa {

struct StepEvent {
  const Step& step;
  const BoundSizes& sizes;
  int depth;  // how many steps are running around it
  // A part of a step, timed by its device. It is reported when that step's work is over.
  bool on_device = false;
  // Not 0 for a step that ran beside others, on one of the pool's threads.
  int worker = 0;
  bool is_beside_others = false;  // and so on one thread
  // The rest is set when the step ends.
  int64_t begin_ns = 0;
  int64_t end_ns = 0;
  bool failed = false;
  std::span<const ThreadWork> threads = {};
  std::span<const DeviceSpan> devices = {};
  Counts counts = {};  // of all threads
};

// Called on the thread that runs a context. Each begin gets its end, whatever happens between them.
class Observer {
 public:
  virtual ~Observer() = default;
  virtual void begin_run() = 0;
  // `error` is null if the run succeeded.
  virtual void end_run(const char* error) = 0;
  virtual void begin_step(const StepEvent& event) = 0;
  virtual void end_step(const StepEvent& event) = 0;

  // Reading cycles and instructions costs system calls, so it is done on request.
  bool wants_counts = false;
};

// Times one context's work and tells its observer. The time that the observer takes is in no kernel's time.
class Watch {
 public:
  explicit Watch(Observer& observer) : observer_(observer), log_{{}, {}, 0, false, observer.wants_counts} {}

  WorkLog& log() { return log_; }
  void run(FunctionRef<void()> work);
  void step(const Step& step, const BoundSizes& sizes, FunctionRef<void()> work);
  // Tells of a step that ran beside others, and kept a log of its own.
  void report_afterwards(StepEvent event, const WorkLog& log);

 private:
  void end_step(StepEvent& event, Counts before);
  void report_end(StepEvent& event);
  void report_parts(const StepEvent& whole);

  Observer& observer_;
  WorkLog log_;
  int depth_ = 0;
};

}  // namespace proa
