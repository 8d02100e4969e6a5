// ArgReduce and TopK on floats.

#include "backends/cpu/offers.h"
#include "core/float_mode.h"
#include "ir/ops/reduce.h"

namespace proa::cpu {
namespace {

Lines lines_to_rank(const Shape& shape, int axis, int threads) {
  if (shape[axis] > UINT32_MAX) fail(Status::unsupported, "expected under 2^32 elements to rank, got {}", shape[axis]);
  return {shape, axis, threads};
}

class ArgReduceCall final : public Call {
 public:
  ArgReduceCall(const NodeSetup& setup, const BoundSizes& sizes, int threads)
      : kernels_(setup.kernels),
        lines_(lines_to_rank(sizes(setup.node->inputs[0]->shape()), setup.node->op.as<ArgReduce>()->axis, threads)) {
    const ArgReduce& op = *setup.node->op.as<ArgReduce>();
    order_ = {op.kind == Reduction::max ? 1.0F : -1.0F, INT32_MAX, op.last_of_equals ? 0 : UINT32_MAX};
  }

  void run(const Buffers& buffers) const override {
    const FloatMode exact(FloatMode::kExact);
    buffers.team.run(lines_.shares, [&](int64_t share, int) {
      const auto [outer, length, inner, shares] = lines_;
      const Share taken(outer * inner, share, shares);
      for (int64_t line = taken.begin; line < taken.end;) {
        const int64_t count = inner == 1 ? taken.size() : std::min(inner - line % inner, taken.end - line);
        const float* input = buffers.input<float>(0) + lines_.start(line);
        kernels_->find_best({input, nullptr, length, inner == 1 ? 0 : count, inner == 1 ? count : inner}, order_,
                            buffers.output<int64_t>() + line);
        line += count;
      }
    });
  }

 private:
  const FloatKernels* kernels_;
  Lines lines_;
  Order order_ = {};
};

class TopKCall final : public Call {
 public:
  TopKCall(const NodeSetup& setup, const BoundSizes& sizes, int threads)
      : kernels_(setup.kernels),
        lines_(lines_to_rank(sizes(setup.node->inputs[0]->shape()), setup.node->op.as<TopK>()->axis, threads)) {
    const TopK& op = *setup.node->op.as<TopK>();
    kept_ = sizes(setup.node->output()->shape())[op.axis];
    order_ = {op.largest ? 1.0F : -1.0F, op.largest ? INT32_MAX : INT32_MIN, UINT32_MAX};
    lines_.shares = std::clamp<int64_t>(lines_.outer * lines_.inner, 1, lines_.shares);
    scratch_bytes = lines_.shares * lines_.length * sizeof(int64_t);
  }

  void run(const Buffers& buffers) const override {
    const FloatMode exact(FloatMode::kExact);
    buffers.team.run(lines_.shares, [&](int64_t share, int) {
      const auto [outer, length, inner, shares] = lines_;
      int64_t* ranks = reinterpret_cast<int64_t*>(buffers.scratch) + share * length;
      const Share taken(outer * inner, share, shares);
      for (int64_t line = taken.begin; line < taken.end; ++line) {
        const float* input = buffers.input<float>(0) + lines_.start(line);
        kernels_->rank(input, length, inner, order_, ranks);
        std::partial_sort(ranks, ranks + kept_, ranks + length, std::greater());
        for (int64_t i = 0; i < kept_; ++i) {
          const int64_t index = static_cast<uint32_t>(ranks[i]) ^ order_.index_flip;
          const int64_t target = (line / inner * kept_ + i) * inner + line % inner;
          buffers.output<float>(0)[target] = input[index * inner];
          buffers.output<int64_t>(1)[target] = index;
        }
      }
    });
  }

 private:
  const FloatKernels* kernels_;
  Lines lines_;
  int64_t kept_ = 0;
  Order order_ = {};
};

}  // namespace

std::optional<Offer> offer_ranking(const Site& site) {
  const Node& node = site.node;
  const bool is_top = node.op.as<TopK>() != nullptr;
  if ((!is_top && node.op.as<ArgReduce>() == nullptr) || node.inputs[0]->dtype() != DType::f32) return std::nullopt;
  const NodeSetup setup = {&node, site.isa.floats};
  return is_top ? plain_offer<TopKCall>("top_k", node, setup) : plain_offer<ArgReduceCall>("arg_reduce", node, setup);
}

}  // namespace proa::cpu
