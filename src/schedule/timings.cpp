#include "schedule/timings.h"

#include <cmath>

#include "core/processors.h"
#include "core/text.h"

namespace proa {
namespace {

Timings::Source here() {
  static const std::string machine = processor_name();
  return {machine, PROA_VERSION};
}

Timings::Source here(const Backend& backend) {
  Timings::Source source = here();
  source.backend = backend.name();
  source.identity = backend.identity();
  return source;
}

// Along a line between the nearest samples; beyond the last on either side, in proportion to the estimate.
double interpolate(const std::map<std::string, Timings::Sample>& samples, double estimate) {
  const Timings::Sample* below = nullptr;
  const Timings::Sample* above = nullptr;
  for (const auto& [shapes, sample] : samples) {
    const Timings::Sample*& nearest = sample.estimate <= estimate ? below : above;
    if (nearest == nullptr || std::abs(sample.estimate - estimate) < std::abs(nearest->estimate - estimate))
      nearest = &sample;
  }
  if (below != nullptr && above != nullptr) {
    return std::lerp(below->ns, above->ns, (estimate - below->estimate) / (above->estimate - below->estimate));
  }
  const Timings::Sample* only = below != nullptr ? below : above;
  return only != nullptr && only->estimate > 0 ? only->ns * estimate / only->estimate : estimate;
}

}  // namespace

SavedStep SavedStep::of(const Task& task) {
  return {std::string(task.backend->name()), std::string(task.kernel), task.threads, task.nodes.size()};
}

const Timings::Table* Timings::table_of(const Backend& backend) const {
  const auto found = tables.empty() ? tables.end() : tables.find(here(backend));
  return found != tables.end() ? &found->second : nullptr;
}

Price Timings::price(const Work& work) const {
  const Table* table = table_of(*work.backend);
  if (table == nullptr || !table->contains(work.kind)) return {work.estimate};
  const auto& samples = table->at(work.kind);
  if (const auto same = samples.find(work.shapes); same != samples.end())
    return {same->second.ns, Price::Basis::measured};
  return {interpolate(samples, work.estimate), Price::Basis::interpolated};
}

Price Timings::price(const Task& task, const BoundSizes& sizes) const {
  return knows(*task.backend) ? price(Work::of(task, sizes))
                              : Price{task.backend->estimate(task.nodes, sizes, task.threads)};
}

void Timings::record(const Work& work, double ns) {
  tables[here(*work.backend)][work.kind][work.shapes] = {work.estimate, ns};
}

const SavedPlan* Timings::find_plan(const std::string& fingerprint) const {
  const auto found = plans.find({here(), fingerprint});
  return found != plans.end() ? &found->second : nullptr;
}

void Timings::save_plan(const std::string& fingerprint, SavedPlan plan) {
  plans[{here(), fingerprint}] = std::move(plan);
}

void Timings::merge(const Timings& newer) {
  for (const auto& [source, table] : newer.tables) {
    for (const auto& [kind, samples] : table) {
      for (const auto& [shapes, sample] : samples) tables[source][kind][shapes] = sample;
    }
  }
  for (const auto& [key, plan] : newer.plans) plans[key] = plan;
}

std::vector<std::string> Timings::notices(std::span<const Backend* const> backends) const {
  std::vector<std::string> lines;
  for (const auto& [source, table] : tables) {
    const auto is_named = [&name = source.backend](const Backend* backend) { return backend->name() == name; };
    const auto is_source = [&wanted = source](const Backend* backend) { return here(*backend) == wanted; };
    if (std::ranges::none_of(backends, is_named) || std::ranges::any_of(backends, is_source)) continue;
    lines.push_back(
        fmt::format("the timings of {} ({}) from Proa {} on {} are left unused: this is another machine or version",
                    quote(source.backend), quote(source.identity), quote(source.version), quote(source.machine)));
  }
  return lines;
}

}  // namespace proa
