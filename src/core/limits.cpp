#include "core/limits.h"

#include <unistd.h>

#include <fstream>

#include "core/cgroups.h"
#include "core/error.h"

namespace proa {

void Limits::check_large(uint64_t bytes, std::string_view what) const {
  static const int64_t system_limit = system_memory_limit();
  if (bytes <= static_cast<uint64_t>(memory.value_or(system_limit))) return;
  fail(Status::out_of_memory, "{} would take {} bytes, but the limit on memory is {}", what, bytes,
       memory.value_or(system_limit));
}

void Limits::check_nesting(int64_t depth) const {
  if (depth > nesting)
    throw LimitExceeded(fmt::format("graphs and calls are nested past the limit on nesting, {}", nesting));
}

int64_t system_memory_limit(const std::string& root) {
  int64_t least = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGE_SIZE);
  for (const std::filesystem::path& group : cgroup_folders(root, "memory")) {
    for (const char* name : {"memory.max", "memory.limit_in_bytes"}) {
      if (int64_t limit = 0; std::ifstream(group / name) >> limit) least = std::min(least, limit);
    }
  }
  return least;
}

void LoadBudget::add_file(uint64_t bytes) {
  file_bytes_ += bytes;
  add_implied(0);
}

void LoadBudget::add_implied(uint64_t bytes) {
  implied_bytes_ += bytes;
  limits.check_memory(file_bytes_ + implied_bytes_, "the model");
}

void LoadBudget::add_nodes(int64_t count) {
  nodes_ += count;
  if (nodes_ > limits.nodes) {
    throw LimitExceeded(fmt::format("with its calls expanded, the model passes the limit on nodes, {}", limits.nodes));
  }
}

void LoadBudget::add_primitive() {
  constexpr int64_t kPerNode = 8;
  if (++primitives_ / kPerNode > limits.nodes) {
    throw LimitExceeded(fmt::format("its operators expand past the limit on nodes, {}", limits.nodes));
  }
}

bool LoadBudget::take_folding(double work) {
  // Weights may be widened, scaled and transposed, however large they are.
  constexpr double kPerFileByte = 16;
  if (folded_ + work > static_cast<double>(limits.folding) + kPerFileByte * static_cast<double>(file_bytes_))
    return false;
  folded_ += work;
  return true;
}

}  // namespace proa
