#include "schedule/scheduler.h"

#define XXH_INLINE_ALL
#define XXH_NO_XXH3
#include <xxhash.h>

#include "ir/attributes.h"
#include "ir/ops/control.h"
#include "schedule/by_cost.h"

namespace proa {
namespace {

void digest(const Graph& graph, const Pins& pins, uint64_t& hash) {
  for (const Node& node : graph.nodes) {
    std::string text = fmt::format("{} {} {}", node.id, to_string(node.op), pins.of(node) ? pins.of(node)->name() : "");
    for (const Value* input : node.inputs) {
      if (input != nullptr) text += fmt::format(" {}:{}", input->id, to_string(input->type));
    }
    for (const Value* output : node.outputs) text += fmt::format(" {}", output->output_uses);
    hash = XXH64(text.data(), text.size(), hash);
    for (const Graph* nested : subgraphs(node.op)) digest(*nested, pins, hash);
  }
}

}  // namespace

Placement place_in_running_order(const Market& market, Market::Breadth breadth,
                                 FunctionRef<Choice(std::vector<Candidate>&)> choose) {
  Placement placement;
  std::vector<bool> taken(market.graph.node_id_limit());
  for (const Node& node : market.graph.nodes) {
    if (!taken[node.id] && needs_kernel(node)) {
      auto candidates = market.candidates(node, [&](const Node& other) { return !taken[other.id]; }, breadth);
      const Choice& choice = placement.choices.emplace_back(choose(candidates));
      for (const Node* covered : choice.candidate.offer.nodes) taken[covered->id] = true;
    }
    taken[node.id] = true;
  }
  return placement;
}

// Weights are no part of the fingerprint, and may rule a saved kernel out. The node then gets its usual one.
Placement follow(const SavedPlan& plan, const Market& market) {
  Placement placement = place_in_running_order(market, Market::Breadth::all, [&](std::vector<Candidate>& candidates) {
    for (Candidate& candidate : candidates) {
      const auto saved = plan.steps.find({market.graph_number, candidate.offer.nodes.back()->id});
      if (saved != plan.steps.end() && saved->second == SavedStep::of(candidate.task())) {
        return Choice{std::move(candidate), "in the fastest plan that tuning timed"};
      }
    }
    return Choice{std::move(candidates[0]), "the tuned kernel does not suit these weights"};
  });
  placement.overlap = plan.overlap;
  return placement;
}

Placement OrderScheduler::place(const Market& market) {
  return place_in_running_order(market, Market::Breadth::first, [](std::vector<Candidate>& candidates) {
    return Choice{std::move(candidates[0]), "the first choice of back end"};
  });
}

Placement DefaultScheduler::place(const Market& market) {
  if (market.graph_number == 0 && market.timings.has_plans()) {
    saved_ = market.timings.find_plan(fingerprint(market.module, market.roster));
  }
  if (saved_ != nullptr) return follow(*saved_, market);
  const auto is_timed = [&](const Backend* backend) { return market.timings.knows(*backend); };
  const bool has_timings = std::ranges::any_of(market.roster.named, is_timed);
  if (!has_timings && market.roster.named.size() == 1) return OrderScheduler().place(market);
  return place_by_cost(market, has_timings ? Market::Breadth::all : Market::Breadth::usual,
                       [&](const Candidate& candidate) { return known_price(market, candidate); });
}

std::string fingerprint(const Module& module, const Roster& roster) {
  std::string setting = fmt::format("{} {}", roster.threads, roster.allows_fp16);
  for (const Backend* backend : roster.named) setting += fmt::format(" {} {}", backend->name(), backend->identity());
  uint64_t hash = XXH64(setting.data(), setting.size(), 0);
  digest(module.graph, roster.pins, hash);
  return fmt::format("{:016x}", hash);
}

}  // namespace proa
