#include "core/processors.h"

#include <sched.h>

#include <fstream>
#include <thread>

#include "core/cgroups.h"
#include "core/shape.h"
#include "core/thread_pool.h"

namespace proa {
namespace {

// The tightest quota, in whole processors, from this process's cgroup up to the root.
int64_t cgroup_processors() {
  int64_t allowed = Team::kMostThreads;
  for (const std::filesystem::path& group : cgroup_folders("/", "cpu")) {
    int64_t quota = 0;
    int64_t period = 0;
    const bool is_read =
        std::ifstream(group / "cpu.max") >> quota >> period ||
        (std::ifstream(group / "cpu.cfs_quota_us") >> quota && std::ifstream(group / "cpu.cfs_period_us") >> period);
    if (is_read && quota > 0 && period > 0) allowed = std::min(allowed, divide_up(quota, period));
  }
  return allowed;
}

}  // namespace

std::string processor_name() {
  std::string name;
  std::ifstream facts("/proc/cpuinfo");
  for (std::string line; std::getline(facts, line) && !line.empty();) {
    const bool is_naming = line.starts_with("model") || line.starts_with("cpu family") ||
                           line.starts_with("CPU implementer") || line.starts_with("CPU part");
    if (is_naming) name += line.substr(line.find(':') + 1);
  }
  return name.erase(0, 1);
}

int available_threads() {
  cpu_set_t mask;
  const int64_t processors =
      sched_getaffinity(0, sizeof(mask), &mask) == 0 ? CPU_COUNT(&mask) : std::thread::hardware_concurrency();
  return static_cast<int>(std::clamp<int64_t>(processors, 1, cgroup_processors()));
}

void leave_processor(int processor) {
  cpu_set_t mask;
  if (sched_getaffinity(0, sizeof(mask), &mask) != 0) return;
  cpu_set_t others = mask;
  CPU_CLR(processor, &others);
  if (sched_setaffinity(0, sizeof(others), &others) == 0) sched_setaffinity(0, sizeof(mask), &mask);
}

void pin_to_processor(int index) {
  cpu_set_t mask;
  if (sched_getaffinity(0, sizeof(mask), &mask) != 0) return;
  index %= CPU_COUNT(&mask);
  for (int processor = 0; processor < CPU_SETSIZE; ++processor) {
    if (CPU_ISSET(processor, &mask) && index-- != 0) CPU_CLR(processor, &mask);
  }
  sched_setaffinity(0, sizeof(mask), &mask);
}

}  // namespace proa
