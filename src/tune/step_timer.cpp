#include "tune/step_timer.h"

#include "ir/effort.h"

namespace proa {
namespace {

bool is_device_run(const StepTimer::Row& row) { return !row.step->parts.empty(); }

size_t hash_sizes(const StepEvent& event) {
  size_t hash = event.is_beside_others ? 1 : 0;
  const auto add = [&](const Value* value) {
    for (const Dim dim : value->shape()) {
      if (!dim.is_known() && event.sizes.is_defined(dim)) hash = (hash + event.sizes(dim)) * 0x9E3779B97F4A7C15U;
    }
  };
  std::ranges::for_each(event.step.inputs, add);
  std::ranges::for_each(event.step.outputs(), add);
  return hash;
}

}  // namespace

void StepTimer::end_step(const StepEvent& event) {
  if (event.failed || event.step.backend == nullptr) return;
  const std::pair key(&event.step, hash_sizes(event));
  auto found = tallies_.find(key);
  if (found == tallies_.end()) {
    // About 16 MiB. Sizes that first come after that are left to interpolation.
    constexpr size_t kMostTallies = 30'000;
    if (tallies_.size() >= kMostTallies) return;
    found = tallies_.emplace(key, Tally{work_of(event.step, event.sizes)}).first;
    if (event.is_beside_others && event.step.parts.empty()) {
      Task alone = event.step.task();
      alone.threads = 1;
      found->second.work = {Work::of(alone, event.sizes)};
    }
  }
  Tally& tally = found->second;
  tally.recent[tally.calls++ % tally.recent.size()] = static_cast<float>(event.end_ns - event.begin_ns);
}

std::vector<StepTimer::Row> StepTimer::rows() const {
  std::vector<Row> rows;
  for (const auto& [key, tally] : tallies_) {
    const double ns = median({tally.recent.begin(), tally.recent.begin() + std::min(tally.calls, tally.recent.size())});
    rows.push_back({key.first, tally.work, static_cast<double>(tally.calls) / static_cast<double>(runs_),
                    key.first->parts.empty() ? ns : 0});
  }
  return rows;
}

std::vector<Work> work_of(const Step& step, const BoundSizes& sizes) {
  if (step.parts.empty()) return {Work::of(step.task(), sizes)};
  const auto transfer = [&](Transfer kind, const auto& values) {
    size_t bytes = 0;
    for (const Value* value : values) bytes += bound_bytes(*value, sizes);
    return Work::of(*step.backend, kind, bytes);
  };
  return {Work::of(*step.backend, Transfer::run, 0), transfer(Transfer::upload, step.inputs),
          transfer(Transfer::download, step.downloads)};
}

double predict(const Timings& timings, std::span<const StepTimer::Row> rows) {
  double ns = 0;
  for (const StepTimer::Row& row : rows) {
    for (const Work& work : row.work) ns += row.calls * timings.price(work).ns;
  }
  return ns;
}

void calibrate(std::span<StepTimer::Row> rows, const Timings& transfers, double run_ns) {
  // Timing a step on a device keeps it from overlapping the next, which costs far more than reading the host's clock.
  const bool has_device = std::ranges::any_of(rows, is_device_run);
  const auto is_adjusted = [&](const StepTimer::Row& row) {
    return !is_device_run(row) && (row.step->backend->device() != nullptr) == has_device;
  };
  double calls = 0;
  double observed = 0;
  double wanted = run_ns;
  for (const StepTimer::Row& row : rows) {
    if (is_adjusted(row)) {
      calls += row.calls;
      observed += row.calls * row.ns;
    } else {
      wanted -= is_device_run(row) ? predict(transfers, std::span(&row, 1)) : row.calls * row.ns;
    }
  }
  if (observed <= 0) return;
  constexpr double kLeastShare = 0.1;
  wanted = std::max(wanted, kLeastShare * observed);
  const double most_shift = has_device ? 10'000 : 200;
  const double shift = std::clamp((wanted - observed) / calls, -most_shift, most_shift);
  double shifted = 0;
  for (StepTimer::Row& row : rows) {
    if (is_adjusted(row)) shifted += row.calls * (row.ns = std::max(row.ns + shift, kLeastShare * row.ns));
  }
  for (StepTimer::Row& row : rows) {
    if (is_adjusted(row)) row.ns *= wanted / shifted;
  }
}

void record(std::span<const StepTimer::Row> rows, Timings& timings) {
  // Steps of the same work share one entry, which gets their mean.
  std::map<std::tuple<const Backend*, Work::Kind, std::string>, std::pair<double, double>> sums;
  for (const StepTimer::Row& row : rows) {
    if (is_device_run(row)) continue;
    const Work& work = row.work[0];
    auto& [ns, calls] = sums[{work.backend, work.kind, work.shapes}];
    ns += row.calls * row.ns;
    calls += row.calls;
    timings.record(work, ns / calls);
  }
}

}  // namespace proa
