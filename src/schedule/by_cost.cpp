// States a graph as a Problem, and reads the solution back.

#include "schedule/by_cost.h"

#include <deque>

#include "ir/effort.h"
#include "schedule/problem.h"

namespace proa {
namespace {

struct PricedOption : Option {
  std::optional<Candidate> candidate = {};  // none for a control step
  Price price = {};
};

std::string time_text(double ns) { return fmt::format("{:.3g} ms", ns / 1e6); }

class GraphProblem {
 public:
  GraphProblem(const Market& market, Market::Breadth breadth, Pricing pricing)
      : market_(market), breadth_(breadth), pricing_(pricing), position_(market.graph.node_id_limit()) {
    for (const Node& node : market.graph.nodes) {
      position_[node.id] = static_cast<int>(nodes_.size());
      nodes_.push_back(&node);
    }
    problem.node_count = static_cast<int>(nodes_.size());
    problem.cores = market.roster.threads;
    for (const Backend* backend : market.roster.named) {
      if (backend->device() == nullptr) continue;
      devices_.push_back(backend);
      problem.places.push_back({transfer_time(*backend, Transfer::run, 0), backend->device()->link().shares_cores});
    }
    describe_data();
    problem.options = [this](int node, std::span<const int> taken) { return options(node, taken); };
  }
  GraphProblem(const GraphProblem&) = delete;

  Placement read(const Solution& solution) {
    Placement placement;
    for (const Option* step : solution) {
      const auto& chosen = static_cast<const PricedOption&>(*step);
      if (chosen.candidate) placement.choices.push_back({*chosen.candidate, explain(chosen)});
    }
    return placement;
  }

  Problem problem;

 private:
  double transfer_time(const Backend& backend, Transfer kind, size_t bytes) const {
    return market_.timings.price(Work::of(backend, kind, bytes)).ns;
  }

  // A value and its views are one datum.
  int datum_of(const Value* value) {
    int& datum = datum_of_[value->id];
    if (datum >= 0) return datum;
    datum = static_cast<int>(problem.data.size());
    Problem::Datum& added = problem.data.emplace_back();
    if (value->producer != nullptr) added.producer = position_[value->producer->id];
    added.upload = added.download = {0};
    for (const Backend* device : devices_) {
      added.upload.push_back(transfer_time(*device, Transfer::upload, bound_bytes(*value, market_.sizes)));
      added.download.push_back(transfer_time(*device, Transfer::download, bound_bytes(*value, market_.sizes)));
    }
    return datum;
  }

  void describe_data() {
    datum_of_.assign(market_.graph.value_id_limit(), -1);
    for (const Node* node : nodes_) {
      if (is_view(node->op)) datum_of_[node->output()->id] = datum_of(node->inputs[0]);
      for (const Value* output : node->outputs) datum_of(output);
      for (const Value* input : node->inputs) {
        if (input != nullptr) problem.data[datum_of(input)].last_reader = position_[node->id];
      }
    }
    for (const Value* output : market_.graph.outputs()) problem.data[datum_of(output)].is_result = true;
  }

  PricedOption& add_option(std::span<const Node* const> nodes, std::span<const Value* const> inputs) {
    PricedOption& option = options_.emplace_back();
    for (const Node* node : nodes) option.nodes.push_back(position_[node->id]);
    std::ranges::sort(option.nodes);
    for (const Value* input : inputs) option.inputs.push_back(datum_of(input));
    for (const Value* output : nodes.back()->outputs) option.outputs.push_back(datum_of(output));
    return option;
  }

  const Option* add_option(Candidate candidate, Price price) {
    PricedOption& option = add_option(candidate.offer.nodes, candidate.offer.inputs);
    const auto device = std::ranges::find(devices_, candidate.backend);
    option.place = device == devices_.end() ? 0 : static_cast<int>(device - devices_.begin()) + 1;
    option.time = option.time_on_one_core = price.ns;
    if (candidate.threads > 1 && !devices_.empty()) {
      const auto estimate = [&](int threads) {
        return candidate.backend->estimate(candidate.offer.nodes, market_.sizes, threads);
      };
      option.time_on_one_core *= estimate(1) / estimate(candidate.threads);
    }
    option.candidate = std::move(candidate);
    option.price = price;
    return &option;
  }

  OptionList ask(int node, std::span<const int> taken) {
    const Node& asked = *nodes_[node];
    if (is_view(asked.op)) return {};
    if (is_control(asked)) {
      PricedOption& option = add_option(std::span(&nodes_[node], 1), asked.inputs);
      option.is_control = true;
      return {&option};
    }
    const auto untaken = [&](const Node& other) {
      return position_[other.id] >= node && !std::ranges::binary_search(taken, position_[other.id]);
    };
    std::vector<Candidate> candidates = market_.candidates(asked, untaken, breadth_);
    OptionList found;
    for (Candidate& candidate : candidates) {
      if (const auto price = pricing_(candidate)) found.push_back(add_option(std::move(candidate), *price));
    }
    if (found.empty()) found.push_back(add_option(std::move(candidates[0]), {}));
    return found;
  }

  const OptionList& options(int node, std::span<const int> taken) {
    const auto remembered = [&](std::span<const int> without) -> const OptionList& {
      const auto [entry, is_new] = asked_.try_emplace({node, {without.begin(), without.end()}});
      if (is_new) entry->second = ask(node, without);
      return entry->second;
    };
    const OptionList& unhindered = remembered({});
    const bool is_hindered = std::ranges::any_of(unhindered, [&](const Option* option) {
      return std::ranges::find_first_of(option->nodes, taken) != option->nodes.end();
    });
    return is_hindered ? remembered(taken) : unhindered;
  }

  std::string explain(const PricedOption& chosen) {
    const PricedOption* rival = nullptr;
    for (const Option* option : options(chosen.nodes[0], {})) {
      const auto* other = static_cast<const PricedOption*>(option);
      if (other->candidate->backend == chosen.candidate->backend) continue;
      if (rival == nullptr || other->time < rival->time) rival = other;
    }
    const char* basis = chosen.price.basis == Price::Basis::estimated ? "estimate" : "measurement";
    if (rival == nullptr) return fmt::format("the fastest by {}", basis);
    const char* drawback = rival->place != chosen.place ? ", but needs more transfers" : ", but fuses less";
    return fmt::format("{} by {}; {} takes {}{}", time_text(chosen.time), basis, rival->candidate->backend->name(),
                       time_text(rival->time), rival->time < chosen.time ? drawback : "");
  }

  const Market& market_;
  Market::Breadth breadth_;
  Pricing pricing_;
  std::vector<const Node*> nodes_;
  std::vector<int> position_;  // by node
  std::vector<int> datum_of_;  // by value
  std::vector<const Backend*> devices_;
  std::deque<PricedOption> options_;
  std::map<std::pair<int, std::vector<int>>, OptionList> asked_;
};

}  // namespace

std::optional<Price> known_price(const Market& market, const Candidate& candidate) {
  const Price price = market.timings.price(candidate.task(), market.sizes);
  if (candidate.is_usual) return price;
  if (price.basis == Price::Basis::estimated) return std::nullopt;
  // Of many equal offers, one always measures a little faster.
  constexpr double kNoise = 1.02;
  return Price{price.ns * kNoise, price.basis};
}

Placement place_by_cost(const Market& market, Market::Breadth breadth, Pricing pricing, double worthwhile_overlap) {
  GraphProblem graph(market, breadth, pricing);
  const Problem& problem = graph.problem;
  const Solution in_turn = solve_in_turn(problem);
  // Only timing whole runs tells whether the host's own steps gain by running side by side.
  const bool can_overlap = !std::ranges::all_of(problem.places, &Problem::Place::shares_cores);
  if (can_overlap && worthwhile_overlap > 0 && market.graph_number == 0) {
    const Solution overlapping = improve_overlap(problem, in_turn);
    const auto [summed, side_by_side] = forecast(problem, overlapping);
    if (side_by_side < worthwhile_overlap * forecast(problem, in_turn).in_turn) {
      Placement placement = graph.read(overlapping);
      placement.overlap = side_by_side / summed;
      return placement;
    }
  }
  return graph.read(in_turn);
}

}  // namespace proa
