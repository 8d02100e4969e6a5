#include "harness/harness.h"

#include <gtest/gtest.h>

#include <cmath>

#include "backends/cpu/cpu_backend.h"
#include "backends/reference/reference_backend.h"
#include "rewrite/rewrite.h"
#include "schedule/schedule.h"

namespace proa::testing {
namespace {

Tensor poisoned(DType dtype, const Shape& shape) {
  Tensor tensor(dtype, shape);
  std::memset(tensor.bytes(), 0xFF, tensor.byte_size());
  return tensor;
}

void run_step(const Step& step, const BoundSizes& sizes, int threads, std::vector<Tensor>& tensors) {
  std::vector<void*> inputs;
  std::vector<void*> outputs;
  inputs.reserve(step.inputs.size());
  for (const Value* input : step.inputs) inputs.push_back(tensors[input->id].bytes());
  bool has_work = false;
  for (const Value* output : step.outputs()) {
    const Shape shape = sizes(output->shape());
    const bool is_view = step.kind == Step::Kind::view;
    tensors[output->id] =
        is_view ? tensors[step.inputs[0]->id].reinterpreted(output->dtype(), shape) : poisoned(output->dtype(), shape);
    outputs.push_back(tensors[output->id].bytes());
    has_work = has_work || (!is_view && shape.count() > 0);
  }
  if (!has_work) return;
  const auto call = step.kernel->bind(sizes, threads);
  const Tensor scratch = poisoned(DType::u8, {static_cast<int64_t>(call->scratch_bytes)});
  call->run({inputs.data(), outputs.data(), scratch.bytes(), Team(threads)});
}

// Takes offers at random, or without a seed the usual ones.
class AnyScheduler final : public Scheduler {
 public:
  explicit AnyScheduler(std::optional<uint32_t> seed)
      : random_(seed.value_or(0)), breadth_(seed ? Market::Breadth::all : Market::Breadth::first) {}

  Placement place(const Market& market) override {
    return place_in_running_order(market, breadth_, [&](std::vector<Candidate>& candidates) {
      return Choice{std::move(candidates[random_() % candidates.size()]), ""};
    });
  }

 private:
  std::mt19937 random_;
  Market::Breadth breadth_;
};

// How many times the usual number of cases to run.
int effort() {
  const char* text = std::getenv("PROA_TEST_EFFORT");  // NOLINT(concurrency-mt-unsafe)
  return text != nullptr ? std::stoi(text) : 1;
}

}  // namespace

Tensor Case::tensor(DType dtype, const Shape& shape) {
  const IntegerRange range =
      is_float(dtype) || bit_width(dtype) > 16 ? IntegerRange{-1000, 1000} : integer_range(dtype);
  std::vector<double> values(shape.count());
  for (double& value : values)
    value = is_float(dtype) ? real(-1, 1) : static_cast<double>(between(range.low, range.high));
  return Tensor::of(dtype, shape, values);
}

Value* Case::input(const Tensor& data, const std::set<int>& free) {
  SymShape shape = to_symbolic(data.shape());
  for (const int axis : free) {
    shape[axis] = module.sizes.new_size("n");
    symbols_.push_back(data.shape()[axis]);
  }
  feed.push_back(data);
  return b.input({data.dtype(), shape});
}

Shape Case::shape_of(const Value* value) const { return BoundSizes(module.sizes, symbols_)(value->shape()); }

Outcome run(const Recipe& recipe, uint32_t seed, const Backend& backend, bool rewrites, int threads,
            bool takes_any_offer) {
  Case built(seed);
  Graph& graph = built.module.graph;
  graph.set_outputs(recipe(built));
  graph.remove_unused();
  if (rewrites) {
    optimize(built.module);
    lower_movement(built.module);
  }
  const auto reference = make_reference_backend();

  WeightStore weights(0, threads);
  AnyScheduler scheduler(takes_any_offer ? std::optional(seed) : std::nullopt);
  const Schedule schedule =
      make_schedule(built.module, {{&backend}, {reference.get()}, {}, threads}, scheduler, weights);

  std::vector<int64_t> symbols(built.module.sizes.symbol_count());
  std::vector<Tensor> tensors(graph.value_id_limit());
  for (const Value& value : graph.values()) tensors[value.id] = value.constant;
  for (size_t index = 0; index < built.feed.size(); ++index) {
    const Value* input = graph.inputs[index];
    tensors[input->id] = built.feed[index];
    for (int axis = 0; axis < input->rank(); ++axis) {
      if (const auto symbol = input->dim(axis).symbol()) symbols[*symbol] = built.feed[index].shape()[axis];
    }
  }
  const BoundSizes sizes(built.module.sizes, symbols);
  Outcome outcome;
  for (const Step& step : schedule.steps) {
    run_step(step, sizes, threads, tensors);
    if (step.backend != nullptr) outcome.kernels.insert(fmt::format("{}/{}", step.backend->name(), step.kernel_name));
  }
  for (const Value* output : graph.outputs()) outcome.outputs.push_back(tensors[output->id]);
  return outcome;
}

void expect_close(const Tensor& actual, const Tensor& expected, int steps) {
  ASSERT_EQ(actual.dtype(), expected.dtype());
  ASSERT_EQ(to_string(actual.shape()), to_string(expected.shape()));
  const std::vector<double> got = actual.to_doubles();
  const std::vector<double> wanted = expected.to_doubles();
  double largest = 0;
  for (const double value : wanted) largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
  const double allowed = is_float(expected.dtype()) ? 1e-4 * largest : steps;
  for (size_t i = 0; i < got.size(); ++i) {
    if (got[i] == wanted[i] || std::abs(got[i] - wanted[i]) <= allowed || (std::isnan(got[i]) && std::isnan(wanted[i])))
      continue;
    FAIL() << fmt::format("element {} of {}: {}, expected {}", i, to_string(actual.shape()), got[i], wanted[i]);
  }
}

std::set<std::string> judge_cpu(const Recipe& recipe, Judging judging) {
  std::set<std::string> kernels;
  for (int seed = 0; seed < judging.cases * effort() && !::testing::Test::HasFailure(); ++seed) {
    const Outcome expected = run(recipe, seed, *make_reference_backend(), false, 1);
    for (const std::string& isa : supported_isas()) {
      for (const auto& [threads, takes_any_offer] : {std::pair(1, false), {3, false}, {2, true}}) {
        const Outcome actual = run(recipe, seed, *make_cpu_backend(isa), true, threads, takes_any_offer);
        std::string used;
        for (const std::string& kernel : actual.kernels) used += " " + kernel;
        SCOPED_TRACE(fmt::format("seed {}, {}, {} threads:{}", seed, isa, threads, used));
        EXPECT_TRUE(judging.allows_reference || used.find("reference/") == std::string::npos);
        for (size_t index = 0; index < expected.outputs.size(); ++index) {
          expect_close(actual.outputs[index], expected.outputs[index], judging.steps);
        }
        if (!takes_any_offer) kernels.insert(actual.kernels.begin(), actual.kernels.end());
      }
    }
  }
  return kernels;
}

}  // namespace proa::testing
