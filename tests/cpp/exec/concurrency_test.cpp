#include <gtest/gtest.h>

#include <thread>

#include "backends/cpu/cpu_backend.h"
#include "backends/reference/reference_backend.h"
#include "exec/context.h"
#include "harness/layers.h"
#include "rewrite/rewrite.h"

namespace proa::testing {
namespace {

using Bytes = std::vector<std::vector<std::byte>>;

// A tangle of layers over [1, rows, 8, 16], which also adds up a state.
class Tangle {
 public:
  Tangle(uint32_t seed, bool dataflow) : c_(seed) {
    Values known = {c_.input(DType::f32, {1, 4, 8, 16}, {1})};
    Value* state = c_.b.input({DType::f32, {1, 1, 8, 16}});
    known.push_back(map(c_.b, MapOp::add, {known[0], state}));
    Values outputs;
    for (int64_t count = c_.between(5, 60); count > 0; --count) {
      const auto any = [&] {
        return known[c_.between(c_.chance(50) ? 0 : std::ssize(known) - 2, std::ssize(known) - 1)];
      };
      known.push_back(c_.chance(50) ? float_conv(c_, any(), {Window(2, {3, 1, 1, 1, 1}), 16, c_.pick({1, 16})})
                                    : map(c_.b, MapOp::tanh, {map(c_.b, MapOp::sub, {any(), any()})}));
      if (count == 1 || c_.chance(30))
        outputs.push_back(reduce(c_.b, Reduction::sum, known.back(), std::array{int64_t{1}}, true));
    }
    Module& module = c_.module;
    module.outputs.resize(outputs.size());
    module.states.push_back({c_.tensor(DType::f32, {1, 1, 8, 16})});
    outputs.push_back(map(c_.b, MapOp::tanh, {outputs.back()}));
    module.graph.set_outputs(outputs);
    optimize(module);
    lower_movement(module);
    OrderScheduler scheduler;
    schedule_ = make_schedule(module, {.named = {cpu_.get()}, .threads = kThreads}, scheduler, weights_);
    program_ = make_program(schedule_, weights_);
    if (dataflow) add_dataflow(program_);
  }

  Context context() { return {c_.module, program_, plans_, kThreads}; }

  // The sizes change from turn to turn.
  Bytes run(Context& context, int64_t turn, Interrupt* interrupt = nullptr) const {
    const Shape shape = {1, 1 + turn * turn * 7 % 50, 8, 16};
    Bytes outputs(c_.module.outputs.size());
    context.run(
        std::array{TensorRef{data_.bytes(), shape}},
        [&](size_t index, size_t bytes) -> void* {
          outputs[index].resize(bytes);
          return outputs[index].data();
        },
        interrupt);
    return outputs;
  }

  std::vector<Bytes> stream() {
    Context own = context();
    std::vector<Bytes> results(6);
    for (int64_t turn = 0; turn < std::ssize(results); ++turn) results[turn] = run(own, turn);
    return results;
  }

 private:
  static constexpr int kThreads = 3;
  Case c_;
  Tensor data_ = c_.tensor(DType::f32, {1, 50, 8, 16});
  std::unique_ptr<Backend> cpu_ = make_cpu_backend(supported_isas().back());
  WeightStore weights_;
  Schedule schedule_;
  Program program_;
  PlanCache plans_ = {c_.module, kThreads};
};

TEST(Concurrency, StreamsEqualSerialOnesBitForBitUnderEitherExecutor) {
  for (uint32_t seed = 0; seed < 8; ++seed) {
    const std::vector<Bytes> expected = Tangle(seed, false).stream();
    Tangle tangle(seed, seed % 4 != 0);
    EXPECT_EQ(tangle.stream(), expected) << seed;
    std::array<std::jthread, 3> clients;
    for (std::jthread& client : clients) client = std::jthread([&] { EXPECT_EQ(tangle.stream(), expected) << seed; });
  }
}

struct StopAt final : Interrupt {
  explicit StopAt(int count) : left(count) {}
  void check() override {
    if (left-- == 0) fail(Status::cancelled, "stopped");
  }
  void commit() override { check(); }
  int left;
};

TEST(Concurrency, StoppingAtEveryStepLeavesTheStreamWhole) {
  for (const bool dataflow : {false, true}) {
    Tangle tangle(1, dataflow);
    const std::vector<Bytes> expected = tangle.stream();
    Context context = tangle.context();
    for (int64_t turn = 0; turn < 3; ++turn) {
      for (int step = 0;; ++step) {
        StopAt stop(step);
        try {
          EXPECT_EQ(tangle.run(context, turn, &stop), expected[turn]);
          EXPECT_GT(step, 0);
          break;
        } catch (const Error& error) {
          ASSERT_EQ(error.status(), Status::cancelled);
        }
      }
    }
  }
}

TEST(Concurrency, DataflowReusesMemoryAlongEachBranch) {
  Case c(0);
  Value* x = c.input(DType::f32, {64, 64});
  Values ends(2, x);
  for (int depth = 0; depth < 20; ++depth) {
    for (Value*& end : ends) end = matmul(c.b, end, c.constant(DType::f32, {64, 64}));
  }
  c.module.graph.set_outputs(ends);
  WeightStore weights;
  const auto reference = make_reference_backend();
  OrderScheduler scheduler;
  const Schedule schedule = make_schedule(c.module, {{reference.get()}}, scheduler, weights);
  Program program = make_program(schedule, weights);
  add_dataflow(program);
  EXPECT_EQ(Plan(c.module, program.segments[0], {}, 2).arena_bytes, 4 * sizeof(float) * 64 * 64);
}

}  // namespace
}  // namespace proa::testing
