#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "core/clock.h"
#include "core/counters.h"

namespace proa {

// One thread's share of one Team::run.
struct ThreadWork {
  int dispatch;  // counts a step's calls of Team::run
  int thread;    // 0 is the caller
  int64_t tasks;
  int64_t begin_ns;
  int64_t end_ns;
  Counts counts;
};

// What a device did for a step, measured by its own clock and shifted onto now_ns().
struct DeviceSpan {
  enum class Kind : uint8_t { kernel, upload, download };
  Kind kind;
  std::string_view device;  // lives as long as the model
  int part;                 // for a kernel: which part of the step; otherwise -1
  size_t bytes;             // for a transfer
  int64_t begin_ns;
  int64_t end_ns;
};

// What was done for the step that is running. Each context has its own, and only the thread that runs the step adds
// to it.
struct WorkLog {
  std::vector<ThreadWork> threads;
  std::vector<DeviceSpan> devices;
  int dispatches = 0;
  bool in_dispatch = false;
  bool reads_counters = false;
};

}  // namespace proa
