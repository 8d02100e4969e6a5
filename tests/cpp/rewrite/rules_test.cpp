// Each rule is checked for what it leaves to run, and, by the harness, for the answer.

#include <gtest/gtest.h>

#include <cmath>
#include <numbers>

#include "backends/reference/reference_backend.h"
#include "harness/layers.h"
#include "ir/ops/matmul.h"
#include "ir/ops/normalize.h"
#include "ir/ops/pool.h"

namespace proa::testing {
namespace {

// The operators that are left after rewriting, sorted.
std::string rewritten(const Recipe& recipe, int steps = 0) {
  judge_cpu(recipe, {.cases = 2, .allows_reference = true, .steps = steps});
  std::string names;
  for (const std::string& kernel : run(recipe, 0, *make_reference_backend(), true, 1).kernels) {
    names += (names.empty() ? "" : " ") + kernel.substr(kernel.find('/') + 1);
  }
  return names;
}

Value* channels_first_conv(Case& c, Value* x, int64_t outputs) {
  return to_channels_first(c.b, float_conv(c, to_channels_last(c.b, x), {Window(2, {3, 1, 1, 1, 1}), outputs}));
}

TEST(Rewrites, TransposesCancelAndBatchNormFolds) {
  const auto recipe = [](Case& c) -> Values {
    Value* x = pad(c.b, c.input(DType::f32, {1, 3, 9, 7}, {2}), {0, 0, 1, 0}, {0, 0, 0, 2});
    Value* y = channels_first_conv(c, x, 6);
    y = map(c.b, MapOp::add,
            {map(c.b, MapOp::mul, {y, c.constant(DType::f32, {6, 1, 1})}), c.constant(DType::f32, {6, 1, 1})});
    Value* gate = reduce(c.b, Reduction::mean, y, std::vector<int64_t>{2, 3}, true);
    return {channels_first_conv(c, concat(c.b, {map(c.b, MapOp::mul, {y, gate}), y}, 1), 2)};
  };
  EXPECT_EQ(rewritten(recipe), "Conv Conv Copy Copy Copy Map Reduce");
}

TEST(Rewrites, PixelsBecomeTokensWithoutACopy) {
  const auto tokens = [](Case& c, const Permutation& order) {
    Value* image = transpose(c.b, c.input(DType::f32, {2, 3, 5, 4}, {0}), order);
    Value* flat = reshape(c.b, image, {image->dim(0), image->dim(1), image->dim(2) * image->dim(3)});
    return Values{map(c.b, MapOp::abs, {transpose(c.b, flat, {0, 2, 1})})};
  };
  EXPECT_EQ(rewritten([&](Case& c) { return tokens(c, {0, 3, 1, 2}); }), "Map");
  EXPECT_EQ(rewritten([&](Case& c) { return tokens(c, {0, 3, 2, 1}); }), "Copy Copy Map");
}

TEST(Rewrites, AttentionReadsSlicesInPlace) {
  const auto recipe = [](Case& c) -> Values {
    Value* all = transpose(c.b, c.input(DType::f32, {2, 7, 3, 4, 8}, {0, 1}), {2, 0, 3, 1, 4});
    const auto part = [&](int64_t index) {
      std::vector<Slice::Axis> axes = whole_axes(all);
      axes[0] = {index, 1};
      return reshape(c.b, slice(c.b, all, axes), SymShape(all->shape().begin() + 1, all->shape().end()));
    };
    Value* weights = c.b.emit(Softmax{3, false}, {c.b.emit(MatMul{false, true}, {part(0), part(1)})});
    return {transpose(c.b, c.b.emit(MatMul{}, {weights, part(2)}), {0, 2, 1, 3})};
  };
  EXPECT_EQ(rewritten(recipe), "Attention");
}

TEST(Rewrites, AValueThatOthersReadIsKept) {
  const auto recipe = [](Case& c) -> Values {
    Value* y = float_conv(c, c.input(DType::f32, {1, 5, 5, 3}), {Window(2), 4});
    return {y, map(c.b, MapOp::mul, {y, c.constant(DType::f32, {4})})};
  };
  EXPECT_EQ(rewritten(recipe), "Conv Map");
}

TEST(Rewrites, PaddingDoesNotMergeIntoAMaximum) {
  const auto recipe = [](Case& c) -> Values {
    Value* x = map(c.b, MapOp::sub, c.input(DType::f32, {1, 4, 4, 2}), 2);
    return {c.b.emit(Pool{Pool::Kind::max, Window(2, {3})}, {pad(c.b, x, {0, 1, 1, 0}, {0, 1, 1, 0})})};
  };
  EXPECT_EQ(rewritten(recipe), "Copy Map Pool");
}

TEST(Rewrites, ActivationsAreFoundInAnyOrder) {
  using Spelling = Value* (*)(Builder&, Value*);
  const std::array<Spelling, 4> spellings = {
      [](Builder& b, Value* x) { return map(b, MapOp::mul, {map(b, MapOp::sigmoid, {x}), x}); },
      [](Builder& b, Value* x) {
        return map(b, MapOp::div, map(b, MapOp::mul, {x, clamp(b, map(b, MapOp::add, x, 3), 0, 6)}), 6);
      },
      [](Builder& b, Value* x) {
        Value* gate = map(b, MapOp::add, map(b, MapOp::erf, {map(b, MapOp::div, x, std::numbers::sqrt2)}), 1);
        return map(b, MapOp::mul, map(b, MapOp::mul, {x, gate}), 0.5);
      },
      [](Builder& b, Value* x) {
        Value* inner = map(b, MapOp::add, {x, map(b, MapOp::mul, map(b, MapOp::pow, x, 3), 0.044715)});
        Value* gate = map(b, MapOp::add, map(b, MapOp::tanh, {map(b, MapOp::mul, inner, 0.7978846)}), 1);
        return map(b, MapOp::mul, {map(b, MapOp::mul, x, 0.5), gate});
      }};
  for (const Spelling spelling : spellings) {
    EXPECT_EQ(
        rewritten([&](Case& c) { return Values{spelling(c.b, map(c.b, MapOp::mul, c.input(DType::f32, {99}), 5))}; }),
        "Map Map");
  }
}

TEST(Rewrites, ALookAlikeOfAnActivationIsLeftAlone) {
  const auto recipe = [](Case& c) -> Values {
    Value* x = c.input(DType::f32, {99});
    return {map(c.b, MapOp::div, map(c.b, MapOp::mul, {x, clamp(c.b, map(c.b, MapOp::add, x, 3), 0, 6)}), 5.99)};
  };
  EXPECT_EQ(rewritten(recipe), "Map Map Map Map");
}

TEST(Rewrites, LayerNormIsFoundInItsParts) {
  const auto recipe = [](Case& c) -> Values {
    const auto mean = [&](Value* x) { return c.b.emit(Reduce{Reduction::mean, {1}}, {x}); };
    Value* x = c.input(DType::f32, {5, 40}, {0});
    Value* centered = map(c.b, MapOp::sub, {x, mean(x)});
    Value* deviation = map(c.b, MapOp::sqrt, {map(c.b, MapOp::add, mean(map(c.b, MapOp::pow, centered, 2)), 1e-5)});
    Value* scaled = map(c.b, MapOp::mul, {map(c.b, MapOp::div, {centered, deviation}), c.constant(DType::f32, {40})});
    return {map(c.b, MapOp::add, {scaled, c.constant(DType::f32, {40})})};
  };
  EXPECT_EQ(rewritten(recipe), "Norm");
}

TEST(Rewrites, QuantizeDequantizeBecomesIntegerArithmetic) {
  const auto recipe = [](Case& c) -> Values {
    const auto convert = [&](MapOp op, Value* x, double scale, double zero) {
      return map(c.b, op, {x, scalar(c.b, DType::f32, scale), scalar(c.b, DType::i8, zero)});
    };
    Value* x = to_channels_last(c.b, convert(MapOp::dequantize, c.input(DType::i8, {1, 5, 6, 6}), 0.02, -7));
    Value* weights = convert(MapOp::dequantize, c.constant(DType::i8, {4, 5, 3, 3}), 0.003, 0);
    Value* y = c.b.emit(Conv{Window(2, {3, 1, 1, 1, 1})}, {x, weights, c.constant(DType::f32, {4})});
    return {convert(MapOp::quantize, clamp(c.b, y, 0, 6), 0.05, -100)};
  };
  EXPECT_EQ(rewritten(recipe, 1), "Conv Copy Requantize");
}

TEST(Rewrites, PixelShuffleIsOneCopy) {
  const auto recipe = [](Case& c) -> Values {
    Value* x = to_channels_first(c.b, c.input(DType::f32, {1, 5, 7, 18}, {1, 2}));
    Value* blocks = transpose(c.b, reshape(c.b, x, {1, 2, 3, 3, x->dim(2), x->dim(3)}), {0, 1, 4, 2, 5, 3});
    return {to_channels_last(c.b, reshape(c.b, blocks, {1, 2, x->dim(2) * 3, x->dim(3) * 3}))};
  };
  EXPECT_EQ(rewritten(recipe), "Copy");
}

// Values are shared, transposed and returned at random, so that rules meet in ways that nobody planned.
TEST(Rewrites, RandomNetworksKeepTheirAnswers) {
  judge_cpu(
      [](Case& c) -> Values {
        Values known = {c.input(DType::f32, {c.between(1, 2), 4, 4, 4}, c.chance(30) ? std::set{0} : std::set<int>())};
        const auto any = [&] { return c.chance(60) ? known.back() : known[c.between(0, std::ssize(known) - 1)]; };
        for (int64_t count = c.between(3, 14); count > 0; --count) {
          Value* x = any();
          const auto axis = static_cast<int>(c.between(1, 3));
          const MapOp op = c.pick({MapOp::add, MapOp::mul, MapOp::sub, MapOp::max});
          switch (c.between(0, 8)) {
            case 0: x = channels_first_conv(c, x, 4); break;
            case 1: x = move_axis(c.b, x, axis, c.between(1, 3)); break;
            case 2: x = map(c.b, op, {x, any()}); break;
            case 3: x = map(c.b, op, {x, c.constant(DType::f32, c.pick<Shape>({{}, {4}, {4, 1, 1}, {4, 4}}))}); break;
            case 4: x = clamp(c.b, x, c.real(-1, 0), c.real(0, 2)); break;
            case 5: x = narrow(c.b, concat(c.b, {x, any()}, axis), axis, c.between(0, 4), 4); break;
            case 6: x = map(c.b, op, {c.b.emit(Reduce{Reduction::mean, {axis}}, {x}), any()}); break;
            case 7: x = matmul(c.b, x, c.chance(50) ? any() : c.constant(DType::f32, {4, 4})); break;
            default: x = c.b.emit(Softmax{axis}, {x});
          }
          known.push_back(x);
        }
        // The input is added so that a result that cancels is not judged by its own rounding.
        return {map(c.b, MapOp::add, {known.back(), known[0]}), map(c.b, MapOp::add, {any(), known[0]})};
      },
      {.cases = 200});
}

}  // namespace
}  // namespace proa::testing
