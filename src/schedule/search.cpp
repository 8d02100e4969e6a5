// Dynamic programming down the graph. All that the rest of a solution depends on is where the live values lie and which
// later nodes are already covered; of the beginnings that agree in that, only the cheapest goes on.

#include <unordered_map>
#include <utility>

#include "schedule/problem.h"
#include "schedule/run_order.h"

namespace proa {
namespace {

struct Whereabouts {
  int datum;
  size_t run;
  size_t uploaded_to = 0;
  bool is_on_host = true;
};

struct Beginning {
  double time = 0;
  int trail = -1;
  OptionList open = {};  // chosen, but waiting for their last nodes
  RunOrder<int> runs = {};
  std::vector<Whereabouts> live = {};
};

size_t mixed(size_t hash, size_t value) {
  hash = (hash ^ value) * 0x9E3779B97F4A7C15U;
  return hash ^ (hash >> 29U);
}

class Search {
 public:
  // With a `favourite` place, a node goes elsewhere only if it has to.
  Search(const Problem& problem, int favourite)
      : problem_(problem),
        favourite_(favourite),
        width_(favourite >= 0 ? 4 : std::clamp(100'000 / (problem.node_count + 1), 8, 96)) {}

  Solution solve() {
    std::vector<Beginning> beginnings(1);
    for (int node = 0; node < problem_.node_count; ++node) {
      for (Beginning& beginning : beginnings) extend(std::move(beginning), node);
      beginnings = most_promising();
    }
    Solution solution;
    for (int at = std::ranges::min(beginnings, {}, &Beginning::time).trail; at >= 0; at = trails_[at].before) {
      solution.push_back(trails_[at].option);
    }
    std::ranges::sort(solution, {}, [](const Option* option) { return option->nodes.back(); });
    return solution;
  }

 private:
  struct Trail {
    int before;
    const Option* option;
  };

  OptionList options_for(const Beginning& beginning, int node) const {
    std::vector<int> taken;
    for (const Option* option : beginning.open) {
      taken.insert(taken.end(), std::ranges::lower_bound(option->nodes, node), option->nodes.end());
    }
    std::ranges::sort(taken);
    if (!taken.empty() && taken[0] == node) return {};
    OptionList options = problem_.options(node, taken);
    for (const int place : {favourite_, 0}) {
      const auto is_elsewhere = [&](const Option* option) { return option->place != place; };
      if (favourite_ < 0 || std::ranges::all_of(options, is_elsewhere)) continue;
      std::erase_if(options, is_elsewhere);
    }
    return options;
  }

  void extend(Beginning beginning, int node) {
    const OptionList options = options_for(beginning, node);
    if (options.empty()) return pass(std::move(beginning), node);
    for (const Option* option : options) {
      Beginning next = beginning;
      trails_.push_back({next.trail, option});
      next.trail = static_cast<int>(trails_.size()) - 1;
      next.time += option->time;
      next.open.push_back(option);
      pass(std::move(next), node);
    }
  }

  void pass(Beginning beginning, int node) {
    const auto ending = std::ranges::find(beginning.open, node, [](const Option* open) { return open->nodes.back(); });
    if (ending != beginning.open.end()) {
      if (problem_.places.size() > 1) add_transfers(beginning, **ending);
      beginning.open.erase(ending);
    }
    forget_dead(beginning, node);
    const auto [entry, is_new] = index_of_.emplace(outlook(beginning), next_.size());
    if (is_new) {
      next_.push_back(std::move(beginning));
    } else if (beginning.time < next_[entry->second].time) {
      next_[entry->second] = std::move(beginning);
    }
  }

  void add_transfers(Beginning& beginning, const Option& step) const {
    auto& [time, trail, open, runs, live] = beginning;
    const auto find = [&](int datum) { return std::ranges::find(beginning.live, datum, &Whereabouts::datum); };
    size_t ready = 0;
    for (const int input : step.inputs) {
      if (find(input) == live.end() && problem_.data[input].producer < 0) live.push_back({input, 0});
      if (find(input) != live.end()) ready = std::max(ready, find(input)->run);
    }
    const size_t known_runs = runs.places.size();
    const size_t run = runs.add(step.place, ready, step.is_control);
    if (run == known_runs) time += problem_.places[step.place].per_run;
    for (const int input : step.inputs) {
      const auto where = find(input);
      if (where == live.end() || where->run == run) continue;
      if (!std::exchange(where->is_on_host, true)) time += problem_.data[input].download[runs.places[where->run]];
      if (step.place != 0 && std::exchange(where->uploaded_to, run) != run)
        time += problem_.data[input].upload[step.place];
    }
    for (const int output : step.outputs) {
      const Problem::Datum& datum = problem_.data[output];
      if (datum.is_result) time += datum.download[step.place];
      live.push_back({output, run, 0, step.place == 0 || datum.is_result});
    }
  }

  // To keep the cost of a node bounded, the oldest of very many values are forgotten too, and then move for nothing.
  void forget_dead(Beginning& beginning, int node) const {
    constexpr size_t kMostLive = 48;
    std::erase_if(beginning.live, [&](const Whereabouts& where) {
      const auto reads = [&](const Option* open) { return std::ranges::count(open->inputs, where.datum) > 0; };
      return problem_.data[where.datum].last_reader <= node && std::ranges::none_of(beginning.open, reads);
    });
    if (beginning.live.size() > kMostLive)
      beginning.live.erase(beginning.live.begin(), beginning.live.end() - kMostLive);
  }

  static size_t prospects(const Beginning& beginning) {
    size_t hash = mixed(1, beginning.runs.places.back());
    for (const Option* open : beginning.open) {
      hash = mixed(hash, open->place);
      for (const int node : open->nodes) hash = mixed(hash, node);
    }
    return hash;
  }

  static size_t outlook(const Beginning& beginning) {
    const std::vector<int>& places = beginning.runs.places;
    const auto age = [&](size_t run) { return std::min<size_t>(places.size() - run, 4); };
    size_t hash = mixed(prospects(beginning), age(beginning.runs.barrier));
    for (const Whereabouts& where : beginning.live) {
      hash = mixed(mixed(hash, where.datum), places[where.run] * 2 + (where.is_on_host ? 1 : 0));
      hash = mixed(hash, age(where.run) * 8 + (where.uploaded_to > 0 ? age(where.uploaded_to) : 0));
    }
    return hash;
  }

  // Beginnings that have paid for different things cannot be compared, so each kind keeps its best in turn.
  std::vector<Beginning> most_promising() {
    index_of_.clear();
    if (next_.size() <= width_) return std::exchange(next_, {});
    std::ranges::stable_sort(next_, {}, &Beginning::time);
    std::unordered_map<size_t, int> count_of_kind;
    std::vector<std::pair<int, size_t>> ranked;
    for (const Beginning& beginning : next_) ranked.emplace_back(count_of_kind[prospects(beginning)]++, ranked.size());
    std::ranges::sort(ranked);
    std::vector<Beginning> kept;
    for (const auto& [rank, index] : std::span(ranked).first(width_)) kept.push_back(std::move(next_[index]));
    next_.clear();
    return kept;
  }

  const Problem& problem_;
  int favourite_;
  size_t width_;
  std::vector<Trail> trails_;
  std::vector<Beginning> next_;
  std::unordered_map<size_t, size_t> index_of_;
};

}  // namespace

Solution solve_in_turn(const Problem& problem) {
  Solution best = Search(problem, -1).solve();
  // On a wide graph the search may drop a plan whose transfers only pay in the end.
  for (int place = 0; problem.places.size() > 1 && place < std::ssize(problem.places); ++place) {
    Solution plain = Search(problem, place).solve();
    if (forecast(problem, plain).in_turn < forecast(problem, best).in_turn) best = std::move(plain);
  }
  return best;
}

}  // namespace proa
