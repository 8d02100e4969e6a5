// The scheduler's search against exhaustive search, on random graphs with made-up costs.

#include <gtest/gtest.h>

#include "schedule/random_problem.h"

namespace proa::testing {
namespace {

// The least times of any solution.
Forecast search_all(const Problem& problem, int node, Solution chosen, std::vector<int> taken) {
  if (node == problem.node_count) {
    std::ranges::sort(chosen, {}, [](const Option* option) { return option->nodes.back(); });
    return forecast(problem, chosen);
  }
  if (std::erase(taken, node) > 0) return search_all(problem, node + 1, chosen, taken);
  Forecast best = {INFINITY, INFINITY};
  for (const Option* option : problem.options(node, taken)) {
    Solution longer = chosen;
    longer.push_back(option);
    std::vector<int> more = taken;
    more.insert(more.end(), option->nodes.begin() + 1, option->nodes.end());
    std::ranges::sort(more);
    const Forecast found = search_all(problem, node + 1, longer, more);
    best = {std::min(best.in_turn, found.in_turn), std::min(best.side_by_side, found.side_by_side)};
  }
  return best;
}

void expect_covers_each_node_once(const Problem& problem, const Solution& solution) {
  std::vector<int> counts(problem.node_count);
  for (const Option* step : solution) {
    for (const int node : step->nodes) ++counts[node];
  }
  EXPECT_EQ(std::ranges::count(counts, 1), problem.node_count);
}

TEST(Search, IsOptimalOnChains) {
  for (uint32_t seed = 0; seed < 100; ++seed) {
    const RandomProblem chain(seed, {.nodes = 7, .places = 2 + static_cast<int>(seed % 2), .reach = 1});
    const Solution solution = solve_in_turn(chain.problem);
    expect_covers_each_node_once(chain.problem, solution);
    EXPECT_NEAR(forecast(chain.problem, solution).in_turn, search_all(chain.problem, 0, {}, {}).in_turn, 1e-6) << seed;
  }
}

TEST(Search, IsWithinATenthOfTheBestOnBranchingGraphs) {
  for (uint32_t seed = 0; seed < 100; ++seed) {
    const RandomProblem graph(seed,
                              {.nodes = seed % 2 == 0 ? 9 : 7, .places = 2 + static_cast<int>(seed % 2), .reach = 5});
    const Forecast best = search_all(graph.problem, 0, {}, {});
    const Solution in_turn = solve_in_turn(graph.problem);
    const Solution overlapping = improve_overlap(graph.problem, in_turn);
    expect_covers_each_node_once(graph.problem, in_turn);
    expect_covers_each_node_once(graph.problem, overlapping);
    EXPECT_LE(forecast(graph.problem, in_turn).in_turn, 1.1 * best.in_turn) << seed;
    EXPECT_LE(forecast(graph.problem, overlapping).side_by_side, 1.1 * best.side_by_side) << seed;
  }
}

TEST(Search, CoversALargeWideGraph) {
  const RandomProblem graph(1, {.nodes = 1000, .places = 2, .reach = 1000});
  expect_covers_each_node_once(graph.problem, improve_overlap(graph.problem, solve_in_turn(graph.problem)));
}

TEST(Forecast, CountsEachTransferOnceAndOverlapsOnlySeparateCores) {
  Problem problem = {.node_count = 4, .cores = 2, .places = {{}, {.per_run = 100, .shares_cores = false}}};
  problem.data.assign(5, {.upload = {0, 10}, .download = {0, 1}});
  problem.data[4].is_result = true;
  const std::array<Option, 4> steps = {{{1, {0}, {0}, {1}, 1000, 1000},
                                        {0, {1}, {0}, {2}, 2000, 2500},
                                        {1, {2}, {0, 1}, {3}, 1000, 1000},
                                        {0, {3}, {2, 3}, {4}, 5, 9}}};
  const Solution solution = {steps.data(), &steps[1], &steps[2], &steps[3]};
  EXPECT_EQ(forecast(problem, solution).in_turn, 100 + 10 + 2000 + 1 + 2000 + 5);
  EXPECT_EQ(forecast(problem, solution).side_by_side, 2500 + 5);
  problem.places[1].shares_cores = true;
  EXPECT_EQ(forecast(problem, solution).side_by_side, forecast(problem, solution).in_turn);
}

}  // namespace
}  // namespace proa::testing
