// Fused elementwise expressions, run one operation at a time over blocks that stay in the first-level cache.

#include "backend/expression.h"
#include "backends/cpu/offers.h"
#include "core/float_mode.h"

namespace proa::cpu {
namespace {

constexpr int64_t kBlock = 1024;
constexpr size_t kMostTerms = 4 * kMostFusedOperations;

MapFunction find_function(const FloatKernels& kernels, const Node& node) {
  return kernels.find_map(node.op.as<Map>()->op, node.inputs[0]->dtype(), node.output()->dtype());
}

struct MapSetup {
  const FloatKernels* kernels;
  Expression expression;
  std::vector<MapFunction> functions = {};
  // By term: the size of an element, and where its block goes in a worker's scratch.
  std::vector<size_t> bytes = {};
  std::vector<size_t> offsets = {};
  size_t worker_bytes = 0;
  bool needs_denormals = false;
};

// Whether taking a denormal for zero can change the result by more than a denormal.
bool tells_denormals(MapOp op) {
  constexpr std::array kTelling = {MapOp::cast,  MapOp::sign,       MapOp::floor, MapOp::ceil,  MapOp::sqrt,
                                   MapOp::rsqrt, MapOp::reciprocal, MapOp::log,   MapOp::div,   MapOp::floor_div,
                                   MapOp::mod,   MapOp::fmod,       MapOp::pow,   MapOp::atan2, MapOp::equal,
                                   MapOp::less,  MapOp::less_equal};
  return std::ranges::count(kTelling, op) > 0;
}

// Results share the room of those that are no longer needed.
MapSetup prepare(const FloatKernels& kernels, const Expression& expression) {
  MapSetup setup = {&kernels, expression};
  const size_t inputs = expression.inputs.size();
  std::vector<size_t> last_use(inputs + expression.operations.size());
  for (size_t index = 0; index < expression.operations.size(); ++index) {
    const Expression::Operation& operation = expression.operations[index];
    setup.needs_denormals = setup.needs_denormals || tells_denormals(operation.map.op);
    setup.functions.push_back(find_function(kernels, *expression.nodes[index]));
    for (int operand = 0; operand < arity(operation.map.op); ++operand)
      last_use[operation.operands[operand]] = inputs + index;
  }
  for (size_t term = 0; term < last_use.size(); ++term) {
    const size_t bytes = setup.bytes.emplace_back(element_bytes(expression.term_dtype(term)));
    size_t offset = setup.worker_bytes;
    for (size_t earlier = inputs; earlier < term && offset == setup.worker_bytes; ++earlier) {
      if (last_use[earlier] >= term || setup.bytes[earlier] != bytes) continue;
      offset = setup.offsets[earlier];
      last_use[earlier] = last_use.size();
    }
    if (offset == setup.worker_bytes) setup.worker_bytes += bytes * kBlock + kAlignment;
    setup.offsets.push_back(offset);
  }
  return setup;
}

class MapCall final : public Call {
 public:
  MapCall(const MapSetup& setup, const BoundSizes& sizes, int threads) : setup_(setup) {
    collapse(sizes);
    const int64_t columns = extents_[0];
    block_columns_ = std::min(columns, kBlock);
    block_rows_ = std::min(kBlock / block_columns_, extents_[1]);
    blocks_ =
        divide_up(columns, block_columns_) * divide_up(extents_[1], block_rows_) * extents_.count(2, extents_.rank());
    const auto passes = static_cast<double>(setup.functions.size() + 2);
    shares_ = std::min(useful_threads(static_cast<double>(extents_.count()) * passes * kNanosecondsPerByte, threads),
                       blocks_);
    scratch_bytes = setup.worker_bytes * shares_;
  }

  void run(const Buffers& buffers) const override {
    std::optional<FloatMode> mode;
    if (setup_.needs_denormals) mode.emplace(FloatMode::kExact);
    buffers.team.run(shares_, [&](int64_t share, int) {
      run_blocks(buffers, Share(blocks_, share, shares_), buffers.scratch + share * setup_.worker_bytes);
    });
  }

 private:
  // Merges neighbouring axes that every input either has or lacks. From here on, axes run from the innermost.
  void collapse(const BoundSizes& sizes) {
    const std::vector<const Value*>& inputs = setup_.expression.inputs;
    const SymShape& shape = setup_.expression.output()->shape();
    strides_.resize(inputs.size());
    std::array<int64_t, kMostTerms> passed;
    std::fill_n(passed.begin(), inputs.size(), 1);
    const auto stride_at = [&](size_t input, size_t back) {
      const SymShape& own = inputs[input]->shape();
      return back > own.size() || sizes(own[own.size() - back]) == 1 ? 0 : passed[input];
    };
    for (size_t back = 1; back <= shape.size(); ++back) {
      const int64_t extent = sizes(shape[shape.size() - back]);
      if (extent == 1) continue;
      bool merges = !extents_.empty();
      for (size_t input = 0; merges && input < inputs.size(); ++input) {
        merges = (stride_at(input, back) == 0) == (strides_[input].back() == 0);
      }
      merges ? void(extents_.back() *= extent) : extents_.push_back(extent);
      for (size_t input = 0; input < inputs.size(); ++input) {
        const int64_t stride = stride_at(input, back);
        if (!merges) strides_[input].push_back(stride);
        if (stride != 0) passed[input] *= extent;
      }
    }
    while (extents_.rank() < 2) {
      extents_.push_back(1);
      for (Shape& strides : strides_) strides.push_back(0);
    }
  }

  void run_blocks(const Buffers& buffers, Share blocks, std::byte* scratch) const {
    const size_t inputs = strides_.size();
    std::array<const void*, kMostTerms> terms;
    // What each broadcast input's block was last spread from, so that it is only spread again when that changes.
    std::array<const std::byte*, kMostTerms> spread_from;
    std::fill_n(spread_from.begin(), inputs, nullptr);
    Shape at = Shape::filled(extents_.rank(), 0);
    if (blocks.begin > 0) seek(at, blocks.begin);
    const Shape output_strides = inner_first_strides();

    for (int64_t block = blocks.begin; block < blocks.end; ++block, step(at)) {
      const int64_t columns = std::min(block_columns_, extents_[0] - at[0]);
      const int64_t rows = std::min(block_rows_, extents_[1] - at[1]);
      for (size_t input = 0; input < inputs; ++input) {
        const Shape& strides = strides_[input];
        const std::byte* source = buffers.input<std::byte>(input) + dot(at, strides) * setup_.bytes[input];
        const bool is_dense = (columns == 1 || strides[0] == 1) && (rows == 1 || strides[1] == columns);
        terms[input] = is_dense ? source : scratch + setup_.offsets[input];
        if (is_dense || spread_from[input] == source) continue;
        const bool is_uniform = strides[0] == 0 && strides[1] == 0;
        const Block spread = is_uniform ? Block{1, rows * columns, 0, 0, 0, 1}
                                        : Block{rows, columns, strides[1], strides[0], columns, 1};
        setup_.kernels->copy(spread, source, scratch + setup_.offsets[input], setup_.bytes[input]);
        spread_from[input] = rows == block_rows_ && columns == block_columns_ ? source : nullptr;
      }
      evaluate(terms, rows * columns, scratch,
               buffers.output<std::byte>() + dot(at, output_strides) * setup_.bytes.back());
    }
  }

  void evaluate(std::array<const void*, kMostTerms>& terms, int64_t count, std::byte* scratch,
                std::byte* output) const {
    const std::vector<Expression::Operation>& operations = setup_.expression.operations;
    for (size_t index = 0, term = strides_.size(); index < operations.size(); ++index, ++term) {
      const auto& [map, dtype, operands] = operations[index];
      const std::array arguments = {terms[operands[0]], terms[operands[1]], terms[operands[2]]};
      void* result = index + 1 == operations.size() ? output : scratch + setup_.offsets[term];
      setup_.functions[index](map, arguments.data(), result, count);
      terms[term] = result;
    }
  }

  Shape inner_first_strides() const {
    Shape strides = extents_;
    strides[0] = 1;
    for (int axis = 1; axis < strides.rank(); ++axis) strides[axis] = strides[axis - 1] * extents_[axis - 1];
    return strides;
  }

  int64_t block_extent(int axis) const {
    if (axis > 1) return 1;
    return axis == 0 ? block_columns_ : block_rows_;
  }

  void seek(Shape& at, int64_t block) const {
    for (int axis = 0; axis < at.rank(); ++axis) {
      const int64_t count = divide_up(extents_[axis], block_extent(axis));
      at[axis] = block % count * block_extent(axis);
      block /= count;
    }
  }

  void step(Shape& at) const {
    for (int axis = 0; axis < at.rank(); ++axis) {
      at[axis] += block_extent(axis);
      if (at[axis] < extents_[axis]) return;
      at[axis] = 0;
    }
  }

  const MapSetup& setup_;
  Shape extents_;
  std::vector<Shape> strides_;  // by input
  int64_t block_columns_;
  int64_t block_rows_;
  int64_t blocks_;
  int64_t shares_;
};

}  // namespace

std::optional<Offer> offer_map(const Site& site) {
  const FloatKernels& kernels = *site.isa.floats;
  if (site.node.op.as<Map>() == nullptr || find_function(kernels, site.node) == nullptr) return std::nullopt;
  Expression expression = fuse_maps(
      site.node, [&](const Node& other) { return site.available(other) && find_function(kernels, other) != nullptr; });
  Offer offer = {.kernel = "map", .nodes = expression.nodes, .inputs = expression.inputs, .compile = {}};
  offer.compile = [&kernels, expression = std::move(expression)](WeightStore&) {
    return make_kernel<MapCall>(prepare(kernels, expression));
  };
  return offer;
}

}  // namespace proa::cpu
