#include "core/processors.h"

#include <sched.h>

#include <filesystem>
#include <fstream>
#include <thread>

#include "core/shape.h"
#include "core/thread_pool.h"

namespace proa {
namespace {

// The tightest quota, in whole processors, from this process's cgroup up to the root.
int64_t cgroup_processors() {
  namespace fs = std::filesystem;
  int64_t allowed = Team::kMostThreads;
  const auto apply = [&](std::istream&& quota_text, std::istream* period_text) {
    int64_t quota = 0;
    int64_t period = 0;
    quota_text >> quota;
    (period_text != nullptr ? *period_text : quota_text) >> period;
    if (quota > 0 && period > 0) allowed = std::min(allowed, divide_up(quota, period));
  };
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    if (!line.starts_with("0::/")) continue;
    for (fs::path group = line.substr(4); !group.empty(); group = group.parent_path()) {
      apply(std::ifstream("/sys/fs/cgroup" / group / "cpu.max"), nullptr);
    }
  }
  apply(std::ifstream("/sys/fs/cgroup/cpu.max"), nullptr);
  std::ifstream first_version_period("/sys/fs/cgroup/cpu/cpu.cfs_period_us");
  apply(std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_quota_us"), &first_version_period);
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
