#pragma once

// Scheduling as bare numbers. Nodes are numbered in running order, place 0 is the host, and times are in nanoseconds.

#include <functional>
#include <span>
#include <vector>

namespace proa {

// A way to run some nodes as one step, which takes the turn of the last.
struct Option {
  int place;
  std::vector<int> nodes;  // ascending
  std::vector<int> inputs;
  std::vector<int> outputs;
  double time;
  double time_on_one_core;
  bool is_control = false;
};
using OptionList = std::vector<const Option*>;

struct Problem {
  struct Place {
    double per_run = 0;
    bool shares_cores = true;
  };
  struct Datum {
    int producer = -1;  // -1 for what is on the host from the start
    int last_reader = -1;
    bool is_result = false;
    std::vector<double> upload = {};  // by place
    std::vector<double> download = {};
  };

  int node_count = 0;
  int cores = 1;
  std::vector<Place> places = {{}};
  std::vector<Datum> data = {};
  // Those that start at `node` and cover none of `taken`, which are later nodes, ascending. None for a node that needs
  // no step. They live as long as the problem.
  std::function<OptionList(int node, std::span<const int> taken)> options = {};
};

// Options that cover each node once, ordered by their last nodes.
using Solution = OptionList;

// How long a solution takes, with its transfers.
struct Forecast {
  double in_turn;
  double side_by_side;
};
Forecast forecast(const Problem& problem, const Solution& solution);

// The cheapest solution for steps that run in turn. It is exact where few values are alive at once, as on chains.
Solution solve_in_turn(const Problem& problem);
// Moves steps between places for as long as that shortens a run whose steps go side by side.
Solution improve_overlap(const Problem& problem, Solution solution);

}  // namespace proa
