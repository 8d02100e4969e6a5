#pragma once

#include "backend/backend.h"

namespace proa {

// A step as far as its time goes, whether it is on offer or has been made.
struct Task {
  const Backend* backend;
  std::string_view kernel;
  int threads;
  std::span<const Node* const> nodes;
  std::span<const Value* const> inputs;  // without the weights that it packs
};

// `run` is what each run on a device costs whatever it moves.
enum class Transfer : uint8_t { run, upload, download };

// What a time is filed under. It names no node, so it holds for any model.
struct Work {
  struct Kind {
    std::string kernel;
    std::string operation;  // the operators with their attributes, weights' shapes and types
    int threads;
    auto operator<=>(const Kind&) const = default;
  };

  static Work of(const Task& task, const BoundSizes& sizes);
  static Work of(const Backend& backend, Transfer transfer, size_t bytes);

  const Backend* backend;
  Kind kind;
  std::string shapes;
  double estimate;
};

}  // namespace proa
