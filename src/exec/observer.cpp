#include "exec/observer.h"

namespace proa {

void Watch::run(FunctionRef<void()> work) {
  observer_.begin_run();
  try {
    work();
  } catch (const std::exception& error) {
    observer_.end_run(error.what());
    throw;
  }
  observer_.end_run(nullptr);
}

void Watch::step(const Step& step, const BoundSizes& sizes, FunctionRef<void()> work) {
  StepEvent event = {step, sizes, depth_};
  observer_.begin_step(event);
  ++depth_;
  const Counts before = log_.reads_counters ? thread_counts() : Counts();
  event.begin_ns = now_ns();
  try {
    work();
  } catch (...) {
    event.failed = true;
    end_step(event, before);
    throw;
  }
  end_step(event, before);
}

void Watch::end_step(StepEvent& event, Counts before) {
  event.end_ns = now_ns();
  --depth_;
  if (log_.reads_counters && event.step.kind == Step::Kind::kernel) {
    event.counts = thread_counts() - before;
    for (const ThreadWork& work : log_.threads) {
      if (work.thread != 0) event.counts = event.counts + work.counts;
    }
  }
  report_end(event);
}

void Watch::report_afterwards(StepEvent event, const WorkLog& log) {
  event.depth = depth_;
  event.is_beside_others = true;
  observer_.begin_step(event);
  log_.devices = log.devices;
  log_.threads.assign({{0, event.worker, 1, event.begin_ns, event.end_ns, event.counts}});
  report_end(event);
}

void Watch::report_end(StepEvent& event) {
  report_parts(event);
  event.threads = log_.threads;
  event.devices = log_.devices;
  observer_.end_step(event);
  log_.threads.clear();
  log_.devices.clear();
  log_.dispatches = 0;
}

// A part may have taken several launches in a row.
void Watch::report_parts(const StepEvent& whole) {
  for (auto first = log_.devices.begin(); first != log_.devices.end();) {
    const auto end =
        std::find_if(first, log_.devices.end(), [&](const auto& span) { return span.part != first->part; });
    if (first->kind == DeviceSpan::Kind::kernel) {
      StepEvent event = {whole.step.parts[first->part], whole.sizes, whole.depth + 1, true};
      observer_.begin_step(event);
      event.begin_ns = first->begin_ns;
      event.end_ns = std::prev(end)->end_ns;
      observer_.end_step(event);
    }
    first = end;
  }
}

}  // namespace proa
