#pragma once

#include <string>

namespace proa {

// Its make and model, as Linux gives them.
std::string processor_name();

// What the affinity mask and the cgroup's quota allow.
int available_threads();

// Moves the calling thread to another of its processors, and leaves it free to move again.
void leave_processor(int processor);
// Keeps the calling thread on the index-th of its processors, counting round.
void pin_to_processor(int index);

// For one turn of a spinning wait.
inline void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

}  // namespace proa
