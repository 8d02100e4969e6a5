// A local search, which moves a stretch of a branch to another place and forecasts the whole again.

#include <algorithm>
#include <random>

#include "schedule/problem.h"

namespace proa {
namespace {

// Each node has a wish, which counts if no earlier step takes the node in. Where that is not possible, or there is
// none, the node gets the first option in the place that it wished for.
Solution grant(const Problem& problem, const OptionList& wishes) {
  Solution solution;
  std::vector<int> taken;
  for (int node = 0; node < problem.node_count; ++node) {
    if (std::erase(taken, node) > 0) continue;
    const Option* step = wishes[node];
    if (step == nullptr || std::ranges::find_first_of(step->nodes, taken) != step->nodes.end()) {
      const OptionList options = problem.options(node, taken);
      if (options.empty()) continue;
      const auto there = std::ranges::find(options, step != nullptr ? step->place : 0, &Option::place);
      step = there != options.end() ? *there : options[0];
    }
    solution.push_back(step);
    taken.insert(taken.end(), step->nodes.begin() + 1, step->nodes.end());
    std::ranges::sort(taken);
  }
  std::ranges::sort(solution, {}, [](const Option* step) { return step->nodes.back(); });
  return solution;
}

// Any option for one step, and the same place for some of those that follow from it.
void wish_anew(const Problem& problem, const Solution& solution, std::minstd_rand& random, OptionList& wishes) {
  auto step = solution.begin() + static_cast<ptrdiff_t>(random() % solution.size());
  const OptionList first = problem.options((*step)->nodes[0], {});
  const Option* wish = wishes[(*step)->nodes[0]] = first[random() % first.size()];
  for (size_t more = random() % 2 == 0 ? 0 : size_t{1} << random() % 7; more > 0; --more) {
    const std::vector<int>& made = (*step)->outputs;
    step = std::find_if(step, solution.end(), [&](const Option* later) {
      return std::ranges::find_first_of(later->inputs, made) != later->inputs.end();
    });
    if (step == solution.end()) return;
    const OptionList options = problem.options((*step)->nodes[0], {});
    const auto there = std::ranges::find(options, wish->place, &Option::place);
    if (there != options.end()) wishes[(*step)->nodes[0]] = *there;
  }
}

}  // namespace

Solution improve_overlap(const Problem& problem, Solution solution) {
  if (solution.empty() || problem.cores < 2) return solution;
  OptionList wishes(problem.node_count);
  for (const Option* step : solution) wishes[step->nodes[0]] = step;

  std::minstd_rand random;  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same model must get the same plan
  Solution best = solution;
  double best_time = forecast(problem, best).side_by_side;
  double time = best_time;
  constexpr int kMostForecastNodes = 200'000;
  const int trials = std::min(kMostForecastNodes / problem.node_count, 500 * std::min(problem.node_count, 100));
  for (int trial = 0; trial < trials; ++trial) {
    OptionList new_wishes = wishes;
    wish_anew(problem, solution, random, new_wishes);
    if (new_wishes == wishes) continue;
    Solution moved = grant(problem, new_wishes);
    const double moved_time = forecast(problem, moved).side_by_side;
    // Early on it takes some losses too, to get out of dead ends.
    const double slack = 8.0 / problem.node_count * (trials - trial) / trials;
    if (moved_time > std::max(time, best_time * (1 + slack))) continue;
    wishes = std::move(new_wishes);
    solution = std::move(moved);
    time = moved_time;
    if (time < best_time) std::tie(best, best_time) = std::pair(solution, time);
  }
  return best;
}

}  // namespace proa
