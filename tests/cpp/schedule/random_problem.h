#pragma once

#include <algorithm>
#include <cmath>
#include <random>

#include "schedule/problem.h"

namespace proa::testing {

// Node i makes datum i + 1. Some places lack some nodes, and some fuse a node with its only reader.
class RandomProblem {
 public:
  struct Form {
    int nodes;
    int places;
    int reach;  // how far back a node may read
  };

  RandomProblem(uint32_t seed, Form form)
      : random_(seed), inputs_(form.nodes), readers_(form.nodes + 1), options_(form.nodes) {
    problem = {.node_count = form.nodes, .cores = 2};
    for (int place = 1; place < form.places; ++place) problem.places.push_back({cost(), random_() % 4 == 0});
    for (int datum = 0; datum <= form.nodes; ++datum) {
      Problem::Datum& added = problem.data.emplace_back(Problem::Datum{datum - 1, -1, false, {0}, {0}});
      for (int place = 1; place < form.places; ++place) {
        added.upload.push_back(cost() / 2);
        added.download.push_back(cost() / 2);
      }
    }
    for (int node = 0; node < form.nodes; ++node) connect(node, form.reach);
    for (Problem::Datum& datum : problem.data) datum.is_result = datum.last_reader < 0;
    for (int node = 0; node < form.nodes; ++node) {
      for (int place = 0; place < form.places; ++place) add_options(node, place);
    }
    problem.options = [this](int node, std::span<const int> taken) {
      OptionList found;
      for (const Option& option : options_[node]) {
        if (std::ranges::find_first_of(option.nodes, taken) == option.nodes.end()) found.push_back(&option);
      }
      return found;
    };
  }
  RandomProblem(const RandomProblem&) = delete;

  Problem problem;

 private:
  double cost() { return std::exp(static_cast<double>(random_() % 1000) / 250); }

  void connect(int node, int reach) {
    for (size_t count = reach == 1 ? 1 : 1 + random_() % 2; count > 0; --count) {
      const int datum = node - static_cast<int>(random_() % std::min(reach, node + 1));
      inputs_[node].push_back(datum);
      readers_[datum].push_back(node);
      problem.data[datum].last_reader = node;
    }
  }

  void add_options(int node, int place) {
    if (place > 0 && random_() % 6 == 0) return;
    const double time = cost();
    options_[node].push_back({place, {node}, inputs_[node], {node + 1}, time, 1.5 * time});
    if (readers_[node + 1].size() != 1 || random_() % 2 == 0) return;
    const int reader = readers_[node + 1][0];
    std::vector<int> inputs = inputs_[node];
    std::ranges::remove_copy(inputs_[reader], std::back_inserter(inputs), node + 1);
    const double fused = time + cost() / 2;
    options_[node].push_back({place, {node, reader}, inputs, {reader + 1}, fused, 1.5 * fused});
  }

  std::mt19937 random_;
  std::vector<std::vector<int>> inputs_;
  std::vector<std::vector<int>> readers_;
  std::vector<std::vector<Option>> options_;
};

}  // namespace proa::testing
