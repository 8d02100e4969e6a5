#include "core/counters.h"

#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <optional>

namespace proa {

EventCounter::EventCounter(uint32_t type, uint64_t event) {
  perf_event_attr attributes = {};
  attributes.size = sizeof(attributes);
  attributes.type = type;
  attributes.config = event;
  attributes.exclude_kernel = 1;
  attributes.exclude_hv = 1;
  descriptor_ = static_cast<int>(syscall(SYS_perf_event_open, &attributes, 0, -1, -1, PERF_FLAG_FD_CLOEXEC));
}

EventCounter::~EventCounter() {
  if (descriptor_ >= 0) close(descriptor_);
}

int64_t EventCounter::read() const {
  int64_t count = 0;
  return descriptor_ >= 0 && ::read(descriptor_, &count, sizeof(count)) == sizeof(count) ? count : 0;
}

Counts thread_counts() {
  struct Counters {
    pid_t thread = 0;
    EventCounter cycles{PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES};
    EventCounter instructions{PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS};
  };
  thread_local std::optional<Counters> counters;
  // After a fork, the inherited ones still count the parent.
  if (const pid_t thread = gettid(); !counters || counters->thread != thread) counters.emplace().thread = thread;
  return {counters->cycles.read(), counters->instructions.read()};
}

}  // namespace proa
