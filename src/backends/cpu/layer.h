#pragma once

// Convolutions, pools and products with fixed weights all turn bands of input rows into bands of output rows. Sharing
// that work among threads, and running several such layers depth first, is written once for all of them.

#include "backends/cpu/folding.h"
#include "backends/cpu/offers.h"
#include "ir/ops/window.h"

namespace proa::cpu {

struct Rows {
  int64_t first = 0;
  int64_t last = 0;
};

// The input rows that these output rows read.
inline Rows rows_under(const Axis& axis, Rows output) {
  const int64_t top = output.first * axis.stride - axis.before;
  return {std::clamp<int64_t>(top, 0, axis.input),
          std::clamp<int64_t>(top + axis.reach(output.last - output.first), 0, axis.input)};
}

// How a layer likes its work cut up.
struct Grain {
  double nanoseconds;        // for one image
  int64_t most_rows;         // in a band, for the sake of the caches
  int64_t row_multiple = 1;  // of a band's first row
  int64_t most_parts = 1;
  bool prefers_parts = false;  // threads had better split the weights than the rows
};

class Layer {
 public:
  virtual ~Layer() = default;
  virtual Grain grain(const Geometry& geometry) const = 0;
  virtual size_t scratch_bytes(const Geometry& /*geometry*/, int64_t /*rows*/) const { return 0; }
  virtual void compute(const Geometry& geometry, const Band& band) const = 0;
};

// A Geometry before sizes are bound.
struct LayerShape {
  struct SymAxis {
    Dim input = 1;
    Dim output = 1;
    WindowAxis window = {};

    bool is_single() const { return input == 1 && output == 1 && window.size == 1 && window.before == 0; }
  };
  Dim batch = 1;
  SymAxis y;
  SymAxis x;
  int64_t channels = 0;
  int64_t out_channels = 0;
  size_t input_bytes = 4;  // of one element
  size_t output_bytes = 4;

  // A one-dimensional window runs down the rows, unless the layer prefers long ones.
  static std::optional<LayerShape> of_window(const Node& node, const Window& window, bool prefers_long_rows);
  // Each row of a matrix is a pixel.
  static std::optional<LayerShape> of_matrix(const Node& node);

  bool is_pointwise() const { return y.window.is_pointwise() && x.window.is_pointwise(); }
  Geometry bind(const BoundSizes& sizes) const;
  // With a typical value for each size that is free.
  Geometry typical() const;
};

// A layer found in the graph, with its epilogue.
struct LayerMatch {
  std::string name;
  std::vector<const Node*> nodes;
  LayerShape shape;
  const Value* residual = nullptr;
  bool works_by_rows = true;  // on any band, from only the input rows under it
  std::function<std::unique_ptr<Layer>(WeightStore&)> make;
  const Value* data_zero = nullptr;
  const Value* factors = nullptr;
  int64_t factors_stride = 0;
};

std::optional<LayerMatch> match_float_product(const Site& site);
std::optional<LayerMatch> match_integer_product(const Site& site);
std::optional<LayerMatch> match_transposed(const Site& site);
std::optional<LayerMatch> match_pool(const Site& site);

// Whether a product's weights, and any bias, are constant and not empty.
bool has_fixed_weights(const Node& node);

// The shape of a Conv, or of a MatMul with a matrix.
struct ProductShape {
  LayerShape shape;
  int64_t groups;
  bool is_depthwise;
};
std::optional<ProductShape> match_product_shape(const Node& node);

// How a kernel departs from its usual way of cutting up the work.
struct Cutting {
  enum class Split : uint8_t { usual, rows, channels };
  double band_scale = 1;
  Split split = Split::usual;  // among threads
};

struct MadeLayer {
  std::unique_ptr<Layer> layer;
  LayerShape shape;
  // Among the kernel's inputs, or -1.
  int residual_input = -1;
  int data_zero_input = -1;
  int factors_input = -1;
  int64_t factors_stride = 0;  // from one image to the next
  Cutting cutting = {};

  const std::byte* data_zero(const Buffers& buffers) const {
    return data_zero_input >= 0 ? buffers.input<std::byte>(data_zero_input) : nullptr;
  }
  const float* factors(const Buffers& buffers, int64_t image) const {
    return factors_input >= 0 ? buffers.input<float>(factors_input) + image * factors_stride : nullptr;
  }
};
std::unique_ptr<Kernel> make_single_kernel(MadeLayer layer);
std::unique_ptr<Kernel> make_chain_kernel(std::vector<MadeLayer> layers);

// The grain of layers that treat each channel on its own.
Grain channelwise_grain(const Geometry& geometry, int64_t lanes, double operations_per_tap);
// The grain of layers that are one matrix product, of this many bytes of weights and vector operations a pixel.
Grain product_grain(const Geometry& geometry, int64_t element_bytes, int64_t weight_bytes, double operations,
                    int64_t panels);

// The layout of a product over `rows` rows of windows, in an unpadded image whose lines and pixels lie this many bytes
// apart, taking `bytes` of each pixel. Each run is rounded up to whole words.
Product window_product(const Geometry& geometry, int64_t rows, int64_t line_bytes, int64_t pixel_bytes, int64_t bytes);

// One group's product, where an element of the data takes this many bytes.
Folding::Extent typical_extent(const ProductShape& shape, int64_t element_bytes);

// Calls `multiply` for each group in the band's part, having set the product's columns. A lone group is split by
// panels.
template <class Multiply>
void for_each_group(Product& product, const Band& band, int64_t groups, int64_t columns, const Multiply& multiply) {
  constexpr int64_t kLikelyCached = 4096;
  product.columns = columns;
  product.prefetches = product.runs.depth() * columns > kLikelyCached;
  if (groups == 1) {
    product.part = band.part;
    product.parts = band.parts;
  }
  const Share share(groups, band.part, groups > 1 ? band.parts : 1);
  for (int64_t group = share.begin; group < share.end; ++group) multiply(group);
}

// A copy of the input under a band, with its padding, so that kernels need no bounds checks.
struct Staging {
  int64_t rows;
  int64_t width;
  int64_t source_pixel_bytes;
  int64_t pixel_bytes;
  uint8_t fill = 0;

  size_t bytes() const { return align_up(rows * width * pixel_bytes); }
  void stage(const Geometry& geometry, const Band& band, std::byte* target,
             FunctionRef<void(const std::byte* from, std::byte* to, int64_t pixels)> convert) const;
};

}  // namespace proa::cpu
