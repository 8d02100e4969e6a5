#pragma once

#include "ir/ops/movement.h"
#include "schedule/roster.h"
#include "schedule/timings.h"

namespace proa {

// An offer, with who makes it and on how many threads it would run.
struct Candidate {
  const Backend* backend;
  Offer offer;
  int threads;
  bool is_usual = true;         // what the back end expects to be best
  std::string constraint = {};  // why no other back end can have the node, where that is so

  Task task() const { return {backend, offer.kernel, threads, offer.nodes, offer.inputs}; }
};

// The ways to run the nodes of one graph.
struct Market {
  enum class Breadth : uint8_t {
    first,  // the usual offer of the first back end that makes one
    usual,  // that of each
    all,
  };

  const Module& module;
  const Graph& graph;
  int graph_number;  // 0 for the main graph
  const Roster& roster;
  const Timings& timings;
  const BoundSizes& sizes;  // typical ones, where they are free

  // For a node that needs a kernel, with any neighbours that are `untaken`. There is at least one, or this throws.
  std::vector<Candidate> candidates(const Node& node, Available untaken, Breadth breadth) const;
};

bool is_control(const Node& node);
inline bool needs_kernel(const Node& node) { return !is_view(node.op) && !is_control(node); }

// Values for all of a module's symbols: those `known`, and elsewhere 1 for a batch, 256 for an image's side and 128 for
// any other size.
BoundSizes typical_sizes(const Module& module, std::span<const int64_t> known = {});

}  // namespace proa
