#include "harness/layers.h"

#include <gtest/gtest.h>

#include <cmath>

#include "ir/ops/matmul.h"
#include "ir/ops/pool.h"

namespace proa::testing {
namespace {

Window square(int64_t size, int64_t stride = 1) { return Window(2, {size, stride, 1, size / 2, size / 2}); }

bool has_chain(const std::set<std::string>& kernels) {
  return std::ranges::any_of(kernels, [](const std::string& name) { return name.find('>') != std::string::npos; });
}

TEST(CpuLayers, Convolution) {
  const auto kernels = judge_cpu(
      [](Case& c) -> Values {
        Value* x = random_image(c, DType::f32, random_channels(c));
        return {random_epilogue(c, float_conv(c, x, random_conv_choice(c, x)))};
      },
      {.cases = 150});
  EXPECT_TRUE(kernels.contains("cpu/gemm") && kernels.contains("cpu/depthwise"));
}

TEST(CpuLayers, FewOutputChannels) {
  judge_cpu([](Case& c) -> Values {
    Value* x =
        c.input(DType::f32, {c.between(1, 2), c.between(1, 9), c.between(30, 200), c.pick({1, 1, 3, 8, 16, 32})});
    return {random_epilogue(c, float_conv(c, x, {random_window(c, x), c.pick({1, 1, 2, 3, 4, 8, 9})}))};
  });
}

TEST(CpuLayers, InfinityAndNanStayInTheirPlaces) {
  judge_cpu([](Case& c) -> Values {
    Value* x = random_image(c, DType::f32, random_channels(c));
    const auto data = c.feed[0].elements<float>();
    data[c.between(0, std::ssize(data) - 1)] = c.pick({INFINITY, -INFINITY, NAN});
    return {clamp(c.b, float_conv(c, x, random_conv_choice(c, x)), 0, INFINITY)};
  });
}

Value* inner_tensor(Case& c, const Shape& shape) {
  const int64_t channels = shape.back();
  return float_conv(c, c.input(DType::f32, shape, c.chance(30) ? std::set{1, 2} : std::set<int>()),
                    {square(1), channels});
}

// The tolerance follows the convolution's own largest output, which a clamp would hide.
Value* with_epilogue_unless(bool has_outlier, Case& c, Value* y) { return has_outlier ? y : random_epilogue(c, y); }

TEST(CpuLayers, Winograd) {
  const auto kernels = judge_cpu(
      [](Case& c) -> Values {
        Value* x = inner_tensor(c, {c.between(1, 2), c.between(5, 20), c.between(5, 40), c.pick({16, 33, 48, 80})});
        const auto data = c.feed[0].elements<float>();
        const bool has_outlier = c.chance(25);
        if (has_outlier) data[c.between(0, std::ssize(data) - 1)] = c.pick({INFINITY, NAN, 1e4F});
        if (c.chance(25)) x = map(c.b, MapOp::add, x, 30);
        Window window = square(3);
        window[1].before = c.between(0, 2);
        return {with_epilogue_unless(has_outlier, c, float_conv(c, x, {window, c.pick({16, 40, 72})}))};
      },
      {.cases = 16});
  EXPECT_TRUE(kernels.contains("cpu/winograd"));
}

TEST(CpuLayers, WinogradAlongLines) {
  const auto kernels = judge_cpu(
      [](Case& c) -> Values {
        const bool is_flat = c.chance(40);
        Value* x = inner_tensor(c, {c.between(1, 2), is_flat ? c.between(60, 400) : c.between(3, 9),
                                    is_flat ? 1 : c.between(40, 70), c.pick({8, 19, 48})});
        const auto data = c.feed[0].elements<float>();
        const bool has_outlier = c.chance(25);
        if (has_outlier) data[c.between(0, std::ssize(data) - 1)] = c.pick({INFINITY, NAN, 1e4F});
        const int64_t taps = c.between(4, 22);
        Window window = {{c.between(1, 3), c.between(1, 2), c.between(1, 2), 2, 1},
                         {taps, 1, 1, c.between(0, taps), c.between(0, 3)}};
        if (is_flat) window = {window[1], {}};
        return {with_epilogue_unless(has_outlier, c, float_conv(c, x, {window, c.pick({8, 12, 32, 72})}))};
      },
      {.cases = 24});
  EXPECT_TRUE(kernels.contains("cpu/winograd"));
}

Value* mostly_zeros(Case& c, int64_t channels) {
  return clamp(c.b, map(c.b, MapOp::sub, random_image(c, DType::f32, channels), c.real(0, 1.1)), 0, INFINITY);
}

TEST(CpuLayers, ZerosAreSkipped) {
  judge_cpu(
      [](Case& c) -> Values {
        Value* x = mostly_zeros(c, c.between(20, 150));
        if (c.chance(25)) c.feed[0].elements<float>()[c.between(0, c.feed[0].count() - 1)] = c.pick({INFINITY, NAN});
        const Window window =
            c.chance(50) ? Window(x->rank() - 2, {3, 2, c.between(1, 2), 2, 2}) : Window(x->rank() - 2);
        return {random_epilogue(c, float_conv(c, x, {window, c.pick({40, 64, 90, 128, 170})}))};
      },
      {.cases = 30});
}

TEST(CpuLayers, ZerosTimesAnInfiniteWeightAreNan) {
  judge_cpu(
      [](Case& c) -> Values {
        Value* x = mostly_zeros(c, 64);
        const Tensor weights = c.tensor(DType::f32, {64, 128});
        weights.elements<float>()[c.between(0, weights.count() - 1)] = INFINITY;
        return {c.b.emit(MatMul{}, {x, c.b.constant(weights)})};
      },
      {.cases = 4});
}

TEST(CpuLayers, CountsThatAreComparedStayExact) {
  judge_cpu(
      [](Case& c) -> Values {
        Value* mask = cast(c.b, map(c.b, MapOp::less, c.input(DType::f32, {1, 24, 24, 32}), 0), DType::f32);
        Value* pooled = c.b.emit(Pool{Pool::Kind::max, square(1)}, {mask});
        Value* counts = c.b.emit(Conv{square(3)}, {pooled, filled(c.b, DType::f32, {32, 32, 3, 3}, 1)});
        return {map(c.b, MapOp::less, counts, 144)};
      },
      {.cases = 1});
}

TEST(CpuLayers, TransposedConvolution) {
  judge_cpu([](Case& c) -> Values {
    const int64_t groups = c.pick({1, 1, 2, 5});
    Value* x = random_image(c, DType::f32, groups * c.between(1, 20));
    Window window = random_window(c, x);
    Shape filter = {x->dim(-1).value(), c.between(1, 20)};
    for (WindowAxis& axis : window) {
      if (c.chance(60)) axis = {axis.stride * c.between(1, 3), axis.stride};
      axis.before = c.between(-1, (axis.span() - 1) / 2);
      axis.after = c.between(-2, (axis.span() - 1) / 2);
      filter.push_back(axis.size);
    }
    Value* y = c.b.emit(ConvTranspose{window, groups, {1, 0}},
                        {x, c.constant(DType::f32, filter), c.constant(DType::f32, {groups * filter[1]})});
    return {random_epilogue(c, y)};
  });
}

TEST(CpuLayers, Pooling) {
  judge_cpu([](Case& c) -> Values {
    const auto kind = c.pick({Pool::Kind::max, Pool::Kind::average, Pool::Kind::sum});
    Value* x = random_image(c, kind == Pool::Kind::max ? c.pick({DType::f32, DType::i8, DType::u8}) : DType::f32,
                            random_channels(c));
    if (x->dtype() == DType::f32 && c.chance(30))
      c.feed[0].elements<float>()[c.between(0, c.feed[0].count() - 1)] = NAN;
    return {c.b.emit(Pool{kind, random_window(c, x), c.chance(50), c.chance(50)}, {x})};
  });
}

TEST(CpuLayers, IntegerConvolutionIsExact) {
  const auto kernels = judge_cpu(
      [](Case& c) -> Values {
        const DType dtype = c.pick({DType::i8, DType::u8});
        Value* x = random_image(c, dtype, random_channels(c));
        Value* y =
            quantized_conv(c, x, random_conv_choice(c, x), c.chance(80) ? c.constant(dtype, {}) : c.input(dtype, {}));
        Value* sums = y->producer->inputs[0];
        return c.pick({Values{y}, Values{y}, Values{y}, Values{sums}, Values{y, sums}});
      },
      {.cases = 200});
  EXPECT_TRUE(kernels.contains("cpu/integer_gemm") && kernels.contains("cpu/integer_depthwise") &&
              kernels.contains("cpu/requantize"));
}

TEST(CpuLayers, IntegerWinogradIsExact) {
  const auto kernels = judge_cpu(
      [](Case& c) -> Values {
        const DType dtype = c.pick({DType::i8, DType::u8});
        Value* x =
            c.input(dtype, {c.between(1, 2), c.between(3, 30), c.between(3, 30), c.pick<int64_t>({6, 34, 64, 130})});
        const ConvChoice choice = {Window(2, {3, 1, 1, c.between(0, 2), c.between(0, 2)}), c.between(1, 80)};
        return {quantized_conv(c, x, choice, c.chance(80) ? c.constant(dtype, {}) : c.input(dtype, {}))};
      },
      {.cases = 16});
  EXPECT_TRUE(kernels.contains("cpu/integer_winograd"));
}

// 9 * 114 * 128 * 255 is the last of these sums within its limit.
TEST(CpuLayers, IntegerWinogradKnowsItsLimit) {
  for (const int64_t channels : {114, 116}) {
    const auto kernels = judge_cpu(
        [&](Case& c) -> Values {
          const auto filled = [](DType dtype, const Shape& shape, uint8_t byte) {
            Tensor tensor(dtype, shape);
            std::memset(tensor.bytes(), byte, tensor.byte_size());
            return tensor;
          };
          Value* x = c.input(filled(DType::u8, {1, 26, 26, channels}, 255));
          Value* weights = c.b.constant(filled(DType::i8, {64, 3, 3, channels}, 0x80));
          Value* sums = c.b.emit(Conv{Window(2, {3, 1, 1, 1, 1}), 1, {0, -1}}, {x, weights});
          return {random_requantize(c, sums, DType::i8, 4e7)};
        },
        {.cases = 1});
    EXPECT_EQ(kernels.contains("cpu/integer_winograd"), channels == 114);
  }
}

TEST(CpuLayers, IntegerSumsBecomeFloats) {
  const auto kernels = judge_cpu([](Case& c) -> Values {
    Value* x = c.chance(20) ? c.input(DType::i8, {1, 1, 1, random_channels(c)})
                            : random_image(c, DType::i8, random_channels(c));
    Value* y = quantized_conv(c, x, random_conv_choice(c, x), c.input(DType::i8, {}))->producer->inputs[0];
    const Shape channels = {y->dim(-1).value()};
    std::vector<int64_t> pixels(x->rank() - 1);
    std::iota(pixels.begin(), pixels.end(), 1);
    Value* by_image = reduce(c.b, Reduction::mean, cast(c.b, x, DType::f32), pixels, true);
    Value* factors = c.pick({c.input(DType::f32, channels), c.input(DType::f32, {}), c.constant(DType::f32, channels),
                             by_image, map(c.b, MapOp::mul, {by_image, c.constant(DType::f32, channels)})});
    y = map(c.b, MapOp::mul, {cast(c.b, y, DType::f32), factors});
    if (c.chance(70)) y = map(c.b, MapOp::add, {y, c.constant(DType::f32, channels)});
    return {c.chance(50) ? clamp(c.b, y, 0, 600) : y};
  });
  EXPECT_TRUE(kernels.contains("cpu/integer_gemm"));
}

TEST(CpuLayers, SixteenBitDataIsExact) {
  const auto kernels = judge_cpu(
      [](Case& c) -> Values {
        Value* x = random_image(c, DType::i16, random_channels(c));
        return {quantized_conv(c, x, random_conv_choice(c, x), nullptr)};
      },
      {.allows_reference = true});
  EXPECT_TRUE(kernels.contains("cpu/integer_gemm") && kernels.contains("cpu/integer_depthwise"));
}

TEST(CpuLayers, ChainsRunDepthFirst) {
  for (const DType dtype : {DType::f32, DType::i8}) {
    const auto recipe = [&](Case& c) -> Values {
      Value* x = c.input(dtype, {c.between(1, 2), c.between(20, 70), c.between(20, 50), c.between(1, 8)}, {1, 2});
      for (int64_t layers = c.between(2, 6); layers > 0; --layers) {
        const int64_t channels = x->dim(-1).value();
        const Window window = c.chance(70) ? square(3, c.chance(75) ? 1 : 2) : random_window(c, x);
        const ConvChoice choice = channels > 8 && c.chance(60)
                                      ? ConvChoice{window, channels, channels}
                                      : ConvChoice{channels > 8 ? square(1) : window, c.pick({8, 40, 48})};
        if (c.chance(15)) {
          x = c.b.emit(Pool{Pool::Kind::max, square(3, 2)}, {x});
        } else {
          x = dtype == DType::f32 ? random_epilogue(c, float_conv(c, x, choice))
                                  : quantized_conv(c, x, choice, c.constant(dtype, {}));
        }
      }
      return {x};
    };
    EXPECT_TRUE(has_chain(judge_cpu(recipe, {.cases = 20})));
  }
}

TEST(CpuLayers, NarrowWeightsAreWidenedOnTheWay) {
  const auto kernels = judge_cpu([](Case& c) -> Values {
    const MatMul op = {false, c.chance(50)};
    const DType dtype = c.pick({DType::i4, DType::u4, DType::i8, DType::u8});
    const int64_t columns = c.between(1, 150);
    const int64_t blocks = c.between(1, 5);
    const int64_t size = c.pick({8, 32});
    const auto shaped = [&](int64_t inner) {
      return op.transpose_b ? Shape{columns, blocks, inner} : Shape{blocks, inner, columns};
    };
    const auto parameter = [&](DType type) { return c.constant(type, c.chance(70) ? shaped(1) : Shape{}); };
    Value* weights =
        map(c.b, MapOp::dequantize, {c.constant(dtype, shaped(size)), parameter(DType::f32), parameter(dtype)});
    weights =
        reshape(c.b, weights, op.transpose_b ? SymShape{columns, blocks * size} : SymShape{blocks * size, columns});
    Value* x = c.input(DType::f32, {c.pick({1, 1, 2, 3, 4, 30}), blocks * size});
    Value* y = c.b.emit(op, {x, weights, c.chance(50) ? c.constant(DType::f32, {columns}) : nullptr});
    return {c.chance(50) ? y : clamp(c.b, map(c.b, MapOp::add, {y, c.input(DType::f32, c.shape_of(y))}), 0, INFINITY)};
  });
  EXPECT_EQ(kernels, std::set<std::string>{"cpu/narrow_gemm"});
}

TEST(CpuLayers, FiltersAndChannelsMayBeKnownLate) {
  const auto kernels = judge_cpu([](Case& c) -> Values {
    const int64_t groups = c.pick({1, 1, 2, 6});
    Value* x = c.input(DType::f32, {2, 7, 9, 6}, c.chance(50) ? std::set{3} : std::set<int>());
    const Shape filter = {groups * c.between(1, 9), 6 / groups, 3, 3};
    Value* weights = c.chance(70) ? c.input(DType::f32, filter) : c.constant(DType::f32, filter);
    return {c.b.emit(Conv{square(3), groups}, {x, weights, c.chance(50) ? c.input(DType::f32, {filter[0]}) : nullptr})};
  });
  EXPECT_TRUE(kernels.contains("cpu/variable_conv"));
}

TEST(CpuLayers, MatrixProducts) {
  judge_cpu([](Case& c) -> Values {
    const MatMul op = {c.chance(20), c.chance(50)};
    const int64_t rows = c.chance(20) ? 1 : c.between(1, 90);
    const int64_t depth = c.chance(3) ? 0 : c.between(1, 200);
    const int64_t columns = c.between(1, 200);
    const auto with_batch = [&](int64_t down, int64_t across, bool swapped) {
      auto shape = c.pick<Shape>({{}, {}, {1}, {3}, {2, 1}, {2, 3}});
      shape.push_back(swapped ? across : down);
      shape.push_back(swapped ? down : across);
      return shape;
    };
    Value* a = c.input(DType::f32, with_batch(rows, depth, op.transpose_a));
    const Shape right = with_batch(depth, columns, op.transpose_b);
    Value* b = c.chance(50) ? c.constant(DType::f32, right) : c.input(DType::f32, right);
    return {random_epilogue(c, c.b.emit(op, {a, b, c.chance(50) ? c.constant(DType::f32, {columns}) : nullptr}))};
  });
}

}  // namespace
}  // namespace proa::testing
