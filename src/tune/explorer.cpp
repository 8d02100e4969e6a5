#include "tune/explorer.h"

#include "schedule/by_cost.h"

namespace proa {

Placement Explorer::place(const Market& market, const Backend& backend) {
  const auto name_of = [](const Work& work) {
    return std::tuple(std::string(work.backend->name()), work.kind, work.shapes);
  };
  const auto is_new = [&](const Work& work) {
    return market.timings.price(work).basis != Price::Basis::measured && !tried_.contains(name_of(work));
  };
  // These dwarf any real time.
  constexpr double kNew = -1e12;
  constexpr double kUnusual = 1e9;
  constexpr double kElsewhere = 1e14;
  const auto pricing = [&](const Candidate& candidate) -> std::optional<Price> {
    if (candidate.backend == &backend) {
      return Price{is_new(Work::of(candidate.task(), market.sizes)) ? kNew : (candidate.is_usual ? 0 : kUnusual)};
    }
    if (!candidate.is_usual || candidate.backend->device() != nullptr) return std::nullopt;
    return Price{kElsewhere * static_cast<double>(candidate.offer.nodes.size())};
  };
  Placement placement = place_by_cost(market, Market::Breadth::all, pricing, 0);
  for (const Choice& choice : placement.choices) {
    if (const Work work = Work::of(choice.candidate.task(), market.sizes); is_new(work)) tried_.insert(name_of(work));
  }
  return placement;
}

std::vector<StepTimer::Row> new_rows(const Timings& known, std::span<const StepTimer::Row> rows) {
  constexpr double kSteadyNs = 2000;
  constexpr size_t kFewestWitnesses = 5;
  std::vector<StepTimer::Row> fresh;
  std::vector<double> drifts;
  for (const StepTimer::Row& row : rows) {
    const Price before = known.price(row.work[0]);
    if (before.basis != Price::Basis::measured) {
      fresh.push_back(row);
    } else if (row.ns > kSteadyNs) {
      drifts.push_back(before.ns / row.ns);
    }
  }
  const double drift = drifts.size() >= kFewestWitnesses ? median(std::move(drifts)) : 1;
  for (StepTimer::Row& row : fresh) row.ns *= drift;
  return fresh;
}

}  // namespace proa
