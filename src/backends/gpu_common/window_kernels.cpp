#include <numeric>
#include <utility>

#include "backends/gpu_common/generators.h"
#include "ir/ops/matmul.h"
#include "ir/ops/movement.h"
#include "ir/ops/pool.h"

namespace proa::gpu {
namespace {

// Conv and ConvTranspose, told apart by a flag.
struct Convolution {
  Window window;
  int64_t groups;
  std::vector<int> filter_axes;  // output, spatial..., input
  bool transposed;
};

std::optional<Convolution> as_convolution(const Node& node) {
  const auto described = [&](const auto& op, bool transposed) -> std::optional<Convolution> {
    if (node.output()->dtype() != DType::f32 || !node.inputs[kWeights]->is_constant()) return std::nullopt;
    return Convolution{op.window, op.groups, op.filter.axes(node.output()->rank()), transposed};
  };
  if (const auto* conv = node.op.as<Conv>()) return described(*conv, false);
  if (const auto* conv = node.op.as<ConvTranspose>()) return described(*conv, true);
  return std::nullopt;
}

void define_transposed_weights(Draft& draft, const Permutation& axes) {
  draft.define_weights("w", draft.node().inputs[kWeights], "transposed", axes, transposed);
}

// The coordinate along one axis of element `index` of a dense tensor.
std::string coordinate(Draft& draft, std::string_view index, const SymShape& shape, size_t axis) {
  SymShape strides(shape.size(), 0);
  strides[axis] = 1;
  return draft.offset(index, shape, strides);
}

// Where a tap falls along one axis of the padded input or, if transposed, of the input spread out by the stride.
std::string tap_place(Draft& draft, const Window& window, size_t index, bool transposed, std::string_view next) {
  const SymShape& output = draft.node().output()->shape();
  SymShape taps;
  for (const WindowAxis& axis : window) taps.emplace_back(axis.size);
  std::string position = coordinate(draft, "position", SymShape(output.begin(), output.end() - 1), index + 1);
  if (index + 1 == window.size()) position = fmt::format("({} + ({}))", position, next);
  const std::string tap = coordinate(draft, "tap", taps, index);
  const WindowAxis& axis = window[index];
  return fmt::format("({} * {} + {} * ({}))", position, transposed ? 1 : axis.stride, tap,
                     transposed ? -axis.dilation : axis.dilation);
}

// Whether every place that a window reaches can be counted in 32 bits, given that the tensors can.
bool is_modest(const Window& window) {
  constexpr int64_t kLimit = 1 << 20;
  int64_t taps = 1;
  return std::ranges::all_of(window, [&](const WindowAxis& axis) {
    const auto is_small = [](Dim padding) { return !padding.is_known() || std::abs(padding.value()) < kLimit; };
    taps *= axis.size;
    return taps < kLimit && axis.span() < kLimit && axis.stride < kLimit && is_small(axis.before) &&
           is_small(axis.after);
  });
}

std::optional<Product> define_conv_product(Draft& draft, const Convolution& conv) {
  if (conv.groups != 1 || !is_modest(conv.window)) return std::nullopt;
  const std::span<const Dim> shape = draft.output().shape();
  const Dim channels = draft.node().inputs[kWeights]->dim(conv.filter_axes.back());
  Dim depth = channels;
  for (const WindowAxis& axis : conv.window) depth = depth * axis.size;
  define_window(draft, conv.window, conv.transposed);
  draft.define_size("CHANNELS", channels);
  draft.define("X_INDEX(batch, row, k)",
               "(PIXEL(row, (k) / CHANNELS) < 0 ? -1 : PIXEL(row, (k) / CHANNELS) * CHANNELS + (k) % CHANNELS)");
  // Without padding, neighbouring taps along the last axis continue one another.
  Dim run = channels;
  if (const WindowAxis& last = conv.window.back();
      !conv.transposed && last.dilation == 1 && last.before == 0 && last.after == 0) {
    run =
        run * lanes_dividing(draft.node().inputs[kData]->dim(-2), lanes_dividing(std::gcd(last.size, last.stride), 8));
  }
  return Product{1,
                 product(shape.first(shape.size() - 1)),
                 shape.back(),
                 depth,
                 run,
                 conv.filter_axes,
                 std::ranges::all_of(conv.window, &WindowAxis::is_pointwise)};
}

// Defines NAME(batch, i, k) for a matrix operand whose last axes are (i, k), or else (k, i).
void define_matrix_index(Draft& draft, std::string_view name, const Value* matrix, bool k_first) {
  SymShape batches = draft.output().shape();
  std::copy(matrix->shape().end() - 2, matrix->shape().end(), batches.end() - 2);
  SymShape strides = broadcast_strides(matrix->shape(), batches);
  batches.resize(batches.size() - 2);
  const std::string start = draft.offset("batch", batches, strides);
  draft.define(fmt::format("{}(batch, i, k)", name), fmt::format("({} + ({}) * {} + ({}))", start, k_first ? "k" : "i",
                                                                 draft.size(matrix->dim(-1)), k_first ? "i" : "k"));
}

Product define_matmul_product(Draft& draft, const MatMul& matmul) {
  const Value* x = draft.node().inputs[kData];
  const Value* w = draft.node().inputs[kWeights];
  const std::span<const Dim> shape = draft.output().shape();
  const Dim depth = w->dim(matmul.transpose_b ? -1 : -2);
  Product result = {product(shape.first(shape.size() - 2)), shape[shape.size() - 2], shape.back(), depth,
                    matmul.transpose_a ? 1 : depth};
  if (w->rank() == 2 && w->is_constant() && !matmul.transpose_a) {
    draft.define("X_INDEX(batch, row, k)", "((row) * DEPTH + (k))");
    result.rows = result.rows * std::exchange(result.batches, 1);
    result.is_matrix = true;
    result.weight_axes = matmul.transpose_b ? Permutation{0, 1} : Permutation{1, 0};
  } else {
    define_matrix_index(draft, "X_INDEX", x, matmul.transpose_a);
  }
  return result;
}

constexpr std::string_view kPool = R"(
  const int at = ELEMENT * LANES, position = at / CHANNELS, channel = at % CHANNELS;
  float totals[LANES];
  EACH_LANE totals[lane] = START;
  int counted = 0;
  #pragma unroll 9
  for (int tap = 0; tap < TAPS; ++tap) {
    const int pixel = PIXEL(position, tap);
    float values[LANES];
    READ_OR_ZERO(values, x, pixel * CHANNELS + channel);
    EACH_LANE totals[lane] = COMBINE(totals[lane], pixel >= 0 ? values[lane] : START);
    counted += COUNTS(position, tap);
  }
  EACH_LANE totals[lane] /= max(counted, 1);
  FINISH_LANES(at, totals);
  WRITE(y, at, totals);
)";

// A thread uses its weights for PIXELS neighbouring positions. Only a depthwise convolution has more than one lane.
constexpr std::string_view kGroupedConv = R"(
  const int start = ELEMENT / (OUTPUTS / LANES) * PIXELS, channel = ELEMENT % (OUTPUTS / LANES) * LANES;
  const int first = channel / (OUTPUTS / GROUPS) * (INPUTS / GROUPS);
  float sums[PIXELS][LANES] = {{0.0f}};
  #pragma unroll 9
  for (int tap = 0; tap < TAPS; ++tap) {
    for (int i = 0; i < INPUTS / GROUPS; ++i) {
      float values[LANES], weights[LANES];
      READ(weights, w, W_INDEX);
      UNROLLED for (int next = 0; next < PIXELS; ++next) {
        const int at = PIXEL_AFTER(start, next, tap) * INPUTS + first + i;
        READ_OR_ZERO(values, x, at);
        EACH_LANE sums[next][lane] = fma(values[lane], weights[lane], sums[next][lane]);
      }
    }
  }
  UNROLLED for (int next = 0; next < PIXELS; ++next) FINISH_LANES((start + next) * OUTPUTS + channel, sums[next]);
  UNROLLED for (int next = 0; next < PIXELS; ++next) WRITE(y, (start + next) * OUTPUTS + channel, sums[next]);
)";

constexpr int64_t kEnoughThreads = 1 << 15;

// As many neighbouring channels for each thread as leave enough threads to fill a device.
int channel_lanes(const Value& output) {
  const Dim count = output.count();
  return lanes_dividing(output.dim(-1), count.is_known() ? std::min<int64_t>(count.value() / kEnoughThreads, 4) : 4);
}

// A block makes a tile of 16 * SIDE by 16 * SIDE, and each thread SIDE by SIDE of it.
constexpr std::string_view kProduct = R"(
  #define TILE (16 * SIDE)
  SHARED float left[16][TILE + 1], right[16][TILE + 1];
  const int row_tiles = (ROWS + TILE - 1) / TILE, column_tiles = (COLUMNS + TILE - 1) / TILE;
  const int batch = BLOCK_X / column_tiles / row_tiles;
  const int top = BLOCK_X / column_tiles % row_tiles * TILE, side = BLOCK_X % column_tiles * TILE;
  const int across = THREAD % 16, down = THREAD / 16;
  float sums[SIDE][SIDE] = {{0.0f}};
  AWAIT_INPUTS();
  for (int first = 0; first < DEPTH; first += 16) {
    const int k = first + across;
    for (int i = down; i < TILE; i += 16) {
      const int at = k < DEPTH && top + i < ROWS ? X_INDEX(batch, top + i, k) : -1;
      left[across][i] = at >= 0 ? x[at] : 0.0f;
      right[across][i] = k < DEPTH && side + i < COLUMNS ? w[W_INDEX(batch, side + i, k)] : 0.0f;
    }
    SYNC();
    for (int step = 0; step < 16; ++step) {
      for (int i = 0; i < SIDE; ++i) {
        for (int j = 0; j < SIDE; ++j) sums[i][j] = fma(left[step][down + 16 * i], right[step][across + 16 * j], sums[i][j]);
      }
    }
    SYNC();
  }
  #pragma unroll
  for (int i = 0; i < SIDE * SIDE; ++i) {
    const int row = top + down + i / SIDE * 16, column = side + across + i % SIDE * 16;
    if (row >= ROWS || column >= COLUMNS) continue;
    const int at = (batch * ROWS + row) * COLUMNS + column;
    float sum = sums[i / SIDE][i % SIDE];
    FINISH(at, sum);
    y[at] = sum;
  }
)";

}  // namespace

void define_window(Draft& draft, const Window& window, bool transposed) {
  const SymShape& input = draft.node().inputs[0]->shape();
  const SymShape& output = draft.node().output()->shape();
  std::string pixel = coordinate(draft, "position", SymShape(output.begin(), output.end() - 1), 0);
  std::string inside = "1";
  int64_t taps = 1;
  for (size_t index = 0; index < window.size(); ++index) {
    const WindowAxis& axis = window[index];
    const int64_t spread = transposed ? axis.stride : 1;
    std::string place = tap_place(draft, window, index, transposed, "next");
    if (axis.before != 0) place = fmt::format("({} {} {})", place, transposed ? '+' : '-', draft.size(axis.before));
    const std::string size = draft.size(input[index + 1]);
    if (transposed || axis.before != 0 || axis.after != 0 || draft.node().op.as<Pool>() != nullptr) {
      inside += fmt::format(" & ((unsigned){0} < (unsigned){1} * {2}) & ({0} % {2} == 0)", place, size, spread);
    }
    pixel = fmt::format("({} * {} + {} / {})", pixel, size, place, spread);
    taps *= axis.size;
  }
  draft.define_size("TAPS", taps);
  draft.define("PIXEL_AFTER(position, next, tap)", fmt::format("(({}) ? {} : -1)", inside, pixel));
  draft.define("PIXEL(position, tap)", "PIXEL_AFTER(position, 0, tap)");
}

std::optional<Product> define_product(Draft& draft, int most_lanes) {
  const Node& node = draft.node();
  std::optional<Product> result;
  if (const auto conv = as_convolution(node)) result = define_conv_product(draft, *conv);
  if (const auto* matmul = node.op.as<MatMul>(); matmul != nullptr && node.output()->dtype() == DType::f32) {
    result = define_matmul_product(draft, *matmul);
    if (result->weight_axes.empty()) define_matrix_index(draft, "W_INDEX", node.inputs[kWeights], !matmul->transpose_b);
  }
  if (!result) return std::nullopt;
  draft.define_input("x", node.inputs[kData]);
  draft.define_size("ROWS", result->rows);
  draft.define_size("COLUMNS", result->columns);
  draft.define_size("DEPTH", result->depth);
  define_epilogue(draft, node.input(kBias), lanes_dividing(result->columns, most_lanes));
  return result;
}

bool generate_product(Draft& draft) {
  const std::optional<Product> shape = define_product(draft, 1);
  if (!shape) return false;
  if (shape->weight_axes.empty()) {
    draft.define_input("w", draft.node().inputs[kWeights]);
  } else {
    define_transposed_weights(draft, shape->weight_axes);
    draft.define("W_INDEX(batch, column, k)", "((column) * DEPTH + (k))");
  }
  const auto tiles = [&](int64_t side) {
    return shape->batches * ceil_div(shape->rows, 16 * side) * ceil_div(shape->columns, 16 * side);
  };
  // Small tiles where large ones would leave much of a device idle.
  const int64_t side = less(tiles(4), 128) == 1 ? 2 : 4;
  draft.define_size("SIDE", side);
  draft.launch("product", 256, {tiles(side), 1, 1}, kProduct);
  return true;
}

bool generate_grouped_conv(Draft& draft) {
  std::optional<Convolution> conv = as_convolution(draft.node());
  if (!conv || !is_modest(conv->window)) return false;
  // With the output channels last, neighbouring threads read neighbouring weights.
  std::ranges::rotate(conv->filter_axes, conv->filter_axes.begin() + 1);
  define_transposed_weights(draft, conv->filter_axes);
  draft.define("W_INDEX", conv->transposed
                              ? "(tap * INPUTS + first + i) * (OUTPUTS / GROUPS) + channel % (OUTPUTS / GROUPS)"
                              : "(tap * (INPUTS / GROUPS) + i) * OUTPUTS + channel");
  define_window(draft, conv->window, conv->transposed);
  draft.define_input("x", draft.node().inputs[kData]);
  draft.define_size("INPUTS", draft.node().inputs[kData]->dim(-1));
  draft.define_size("OUTPUTS", draft.output().dim(-1));
  draft.define_size("GROUPS", conv->groups);
  draft.prefer_halves(draft.node().inputs[kData]);
  const bool is_depthwise = !conv->transposed && draft.node().inputs[kData]->dim(-1) == conv->groups &&
                            draft.output().dim(-1) == conv->groups;
  const int lanes = is_depthwise ? channel_lanes(draft.output()) : 1;
  define_epilogue(draft, draft.node().input(kBias), lanes);
  const Dim threads = floor_div(draft.output().count(), lanes);
  // They lie in one line, so that the compiler can see which reads they share.
  int64_t pixels = threads.is_known() ? std::clamp<int64_t>(threads.value() / (2 * kEnoughThreads), 1, 8) : 1;
  while (floor_mod(draft.output().dim(-2), pixels) != 0) --pixels;
  draft.define_size("PIXELS", pixels);
  draft.launch_each("grouped_conv", floor_div(threads, pixels), kGroupedConv);
  return true;
}

bool generate_pool(Draft& draft) {
  const auto* pool = draft.node().op.as<Pool>();
  if (pool == nullptr || draft.output().dtype() != DType::f32 || !is_modest(pool->window)) return false;
  const Value* x = draft.node().inputs[0];
  std::string counts = pool->count_padding ? "1" : "pixel >= 0";
  for (size_t index = 0; pool->count_padding && index < pool->window.size(); ++index) {
    const WindowAxis& axis = pool->window[index];
    const std::string place = tap_place(draft, pool->window, index, false, "0");
    counts += fmt::format(" && {} < {}", place, draft.size(axis.before + x->shape()[index + 1] + axis.after));
  }
  draft.define("COUNTS(position, tap)", pool->kind == Pool::Kind::average ? counts : "0");
  draft.define("START", pool->kind == Pool::Kind::max ? "-INF" : "0.0f");
  draft.define("COMBINE", pool->kind == Pool::Kind::max ? "greatest" : "plus");
  define_window(draft, pool->window, false);
  draft.define_input("x", x);
  draft.define_size("CHANNELS", x->dim(-1));
  draft.prefer_halves(x);
  const int lanes = channel_lanes(draft.output());
  define_epilogue(draft, nullptr, lanes);
  draft.launch_each("pool", floor_div(draft.output().count(), lanes), kPool);
  return true;
}

}  // namespace proa::gpu
