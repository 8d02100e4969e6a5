#pragma once

// Builds small graphs from a seed, and judges a back end on them by the reference back end without rewrites.

#include <functional>
#include <random>
#include <set>

#include "backend/backend.h"
#include "ir/build.h"

namespace proa::testing {

// The random choices and the data of one case. The same seed builds the same graph again.
class Case {
 public:
  explicit Case(uint32_t seed) : random_(seed) {}

  Module module;
  Builder b = {module, module.graph};
  std::vector<Tensor> feed;

  int64_t between(int64_t low, int64_t high) { return low + static_cast<int64_t>(random_() % (high - low + 1)); }
  bool chance(int percent) { return between(0, 99) < percent; }
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }
  double real(double low, double high) { return low + (high - low) * static_cast<double>(random_()) / 0x1p32; }

  // Floats lie in [-1, 1]; integers of up to 16 bits take their whole range.
  Tensor tensor(DType dtype, const Shape& shape);
  Value* constant(DType dtype, const Shape& shape) { return b.constant(tensor(dtype, shape)); }
  // The axes in `free` get symbolic sizes.
  Value* input(const Tensor& data, const std::set<int>& free = {});
  Value* input(DType dtype, const Shape& shape, const std::set<int>& free = {}) {
    return input(tensor(dtype, shape), free);
  }
  // The shape that a value has for the feed.
  Shape shape_of(const Value* value) const;

 private:
  std::mt19937 random_;
  std::vector<int64_t> symbols_;
};

using Recipe = std::function<Values(Case&)>;

struct Outcome {
  std::vector<Tensor> outputs;
  std::multiset<std::string> kernels;  // as "backend/kernel"
};

// Runs step by step, giving every output and scratch a poisoned block of exactly its size.
Outcome run(const Recipe& recipe, uint32_t seed, const Backend& backend, bool rewrites, int threads,
            bool takes_any_offer = false);

// Per element, within 1e-4 of the largest, with NaN and infinity in the same places; integers within `steps`.
void expect_close(const Tensor& actual, const Tensor& expected, int steps = 0);

struct Judging {
  int cases = 60;
  bool allows_reference = false;
  int steps = 0;
};

// Checks the cpu back end on each instruction set, with one thread and with three, and with offers taken at random.
// Returns the kernels that it used of its own accord.
std::set<std::string> judge_cpu(const Recipe& recipe, Judging judging = {});

}  // namespace proa::testing
