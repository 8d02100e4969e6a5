#pragma once

#include <map>

#include "schedule/work.h"

namespace proa {

struct Price {
  enum class Basis : uint8_t { estimated, interpolated, measured };
  double ns = 0;
  Basis basis = Basis::estimated;
};

struct SavedStep {
  std::string backend;
  std::string kernel;
  int threads;
  size_t node_count;

  static SavedStep of(const Task& task);
  bool operator==(const SavedStep&) const = default;
};

// The fastest whole plan that tuning found for one model.
struct SavedPlan {
  std::map<std::pair<int, int>, SavedStep> steps;  // by the graph's number and the id of the last node
  std::optional<double> overlap;                   // as Placement has it
};

// Measured times, from any number of machines. Only those of this machine and this version are used.
class Timings {
 public:
  struct Source {
    std::string machine;
    std::string version;
    std::string backend = {};  // empty for plans
    std::string identity = {};
    auto operator<=>(const Source&) const = default;
  };
  struct Sample {
    double estimate;  // by which other sizes are interpolated
    double ns;
  };
  using Table = std::map<Work::Kind, std::map<std::string, Sample>>;  // by kind, and then by shapes

  bool knows(const Backend& backend) const { return table_of(backend) != nullptr; }
  Price price(const Work& work) const;
  Price price(const Task& task, const BoundSizes& sizes) const;
  void record(const Work& work, double ns);

  bool has_plans() const { return !plans.empty(); }
  const SavedPlan* find_plan(const std::string& fingerprint) const;
  void save_plan(const std::string& fingerprint, SavedPlan plan);

  // What both have is taken from `newer`.
  void merge(const Timings& newer);
  // One line for each source of times for these back ends that is not this machine as it is now.
  std::vector<std::string> notices(std::span<const Backend* const> backends) const;

  std::map<Source, Table> tables;
  std::map<std::pair<Source, std::string>, SavedPlan> plans;

 private:
  const Table* table_of(const Backend& backend) const;
};

}  // namespace proa
