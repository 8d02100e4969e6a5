#pragma once

#include <cstdint>

namespace proa {

// What a processor's own counters say of some work.
struct Counts {
  int64_t cycles = 0;
  int64_t instructions = 0;

  Counts operator-(Counts other) const { return {cycles - other.cycles, instructions - other.instructions}; }
  Counts operator+(Counts other) const { return {cycles + other.cycles, instructions + other.instructions}; }
};

// One of perf_event_open's events, counted for the calling thread in user mode.
class EventCounter {
 public:
  EventCounter(uint32_t type, uint64_t event);
  EventCounter(const EventCounter&) = delete;
  ~EventCounter();

  // 0 where the machine lacks the event, or the system forbids counting it.
  int64_t read() const;

 private:
  int descriptor_;
};

// The calling thread's running totals.
Counts thread_counts();

}  // namespace proa
