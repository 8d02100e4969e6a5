#include "schedule/market.h"

#include "ir/ops/control.h"
#include "ir/ops/sizes.h"

namespace proa {
namespace {

std::string describe_types(const Node& node) {
  std::string types;
  for (const Value* input : node.inputs) {
    if (input != nullptr) types += (types.empty() ? "" : ", ") + to_string(input->type);
  }
  return fmt::format("{}({})", node.op.name(), types);
}

void add_variants(const Node& node, Available available, std::vector<Candidate>& found) {
  const Candidate usual = found.back();
  for (Offer& offer : usual.backend->alternatives(node, available, usual.threads)) {
    found.push_back({usual.backend, std::move(offer), usual.threads, false});
  }
  for (int threads = usual.threads / 2; threads > 0; threads = threads > 2 ? std::max(threads / 4, 1) : threads - 1) {
    found.push_back({usual.backend, usual.offer, threads, false});
  }
}

}  // namespace

std::vector<Candidate> Market::candidates(const Node& node, Available untaken, Breadth breadth) const {
  std::vector<Candidate> found;
  std::string declined;
  const auto ask = [&](const Backend* backend) {
    const auto available = [&](const Node& other) {
      return untaken(other) && (roster.pins.of(other) == nullptr || roster.pins.of(other) == backend);
    };
    std::optional<Offer> offer = backend->offer(node, available, roster.threads);
    if (!offer) {
      declined += fmt::format("{}{}", declined.empty() ? "" : " or ", backend->name());
      return false;
    }
    found.push_back({backend, std::move(*offer), backend->is_threaded() ? roster.threads : 1});
    if (breadth == Breadth::all) add_variants(node, available, found);
    return true;
  };

  const Backend* pinned = roster.pins.of(node);
  for (const Backend* backend : pinned != nullptr ? std::span(&pinned, 1) : std::span(roster.named)) {
    // Whoever puts reference first wants its answers, not speed.
    if (ask(backend) && (breadth == Breadth::first || backend->name() == "reference")) break;
  }
  // A node that only a device offers may still be better off beside its neighbours on the host.
  const auto is_host = [](const Backend* backend) { return backend->device() == nullptr; };
  const bool wants_host = breadth != Breadth::first && std::ranges::any_of(roster.named, is_host) &&
                          std::ranges::none_of(found, is_host, &Candidate::backend);
  for (const Backend* backend : roster.last_resorts) {
    if (pinned != nullptr || !(found.empty() || wants_host) || ask(backend)) break;
  }

  if (found.empty()) {
    fail(Status::unsupported, "{} cannot run on {}, which has no kernel for {}", module.describe(node), declined,
         describe_types(node));
  }
  if (found.front().backend == found.back().backend && (pinned != nullptr || !declined.empty())) {
    for (Candidate& candidate : found) {
      candidate.constraint =
          pinned != nullptr ? "pinned" : fmt::format("no kernel on {} for {}", declined, describe_types(node));
    }
  }
  return found;
}

bool is_control(const Node& node) { return !subgraphs(node.op).empty() || node.op.as<ReadSizes>() != nullptr; }

BoundSizes typical_sizes(const Module& module, std::span<const int64_t> known) {
  constexpr int64_t kTypicalSize = 128;
  std::vector<int64_t> symbols(module.sizes.symbol_count(), kTypicalSize);
  for (const Value* input : module.graph.inputs) {
    for (const Dim dim : input->shape()) {
      if (const auto side = input->rank() == 4 ? dim.symbol() : std::nullopt) symbols[*side] = 2 * kTypicalSize;
    }
    if (const auto batch = input->rank() > 1 ? input->dim(0).symbol() : std::nullopt) symbols[*batch] = 1;
  }
  for (size_t symbol = 0; symbol < known.size(); ++symbol) {
    if (known[symbol] != BoundSizes::kUndefined) symbols[symbol] = known[symbol];
  }
  return {module.sizes, symbols};
}

}  // namespace proa
