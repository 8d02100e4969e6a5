#include <fmt/ranges.h>

#include <numeric>
#include <utility>

#include "backends/cpu/integer_layers.h"
#include "backends/cpu/rescaling.h"

namespace proa::cpu {
namespace {

// Weights of any zero point can be bytes too: stored less the middle of their range, with the rest of the zero point
// taken off afterwards, times the sum of the data. That takes one zero point for all.
Packing choose_packing(const IntegerKernels& kernels, const IntegerProduct& product) {
  const bool can_be_bytes = product.has_byte_weights() || product.weight_zeros.size() == 1;
  return kernels.has_quads && product.data != DType::i16 && can_be_bytes ? Packing::quads : Packing::pairs;
}

class IntegerGemmLayer final : public Layer {
 public:
  IntegerGemmLayer(const Isa& isa, IntegerProduct product, const FloatEnding& ending, const ProductShape& shape,
                   WeightStore& store)
      : kernels_(*isa.integers),
        product_(std::move(product)),
        packing_(choose_packing(kernels_, product_)),
        staged_bytes_(4 / elements_in_word(packing_)),
        groups_(shape.groups),
        columns_(product_.filter.outputs / groups_),
        panels_(kernels_.panels(columns_)),
        rescaling_(make_row_rescaling(product_.requantize, product_.filter.outputs, kernels_.lanes, store)) {
    const Filter& filter = product_.filter;
    const WindowAxis& across = shape.shape.x.window;
    run_elements_ = filter.inputs * (groups_ == 1 && across.dilation == 1 ? across.size : 1);
    run_words_ = divide_up(run_elements_, elements_in_word(packing_));
    depth_ = filter.taps * filter.inputs / run_elements_ * run_words_;
    Folding::Extent extent = typical_extent(shape, staged_bytes_);
    folding_ = {extent, kernels_.lanes, kernels_.widest_panel};
    group_lanes_ = folding_.is_folded() ? folding_.width() : columns_;
    group_words_ = folding_.is_folded() ? folding_.steps() * group_lanes_ : panels_.padded_columns() * depth_;
    if (packing_ == Packing::quads && !product_.has_byte_weights()) {
      extent.columns = 1;
      excess_folding_ = {extent, kernels_.lanes, kernels_.widest_panel};
      excess_ = product_.weight_zeros[0] - (filter.tensor.dtype() == DType::u8 ? 128 : 0);
      pack_excess(store);
    }
    takes_lone_rows_ = shape.shape.is_pointwise() && groups_ == 1 && excess_ == 0 && !folding_.is_folded();
    if (ending.factors != nullptr) {
      const float* bias = ending.bias != nullptr ? pack_channels(ending.bias, filter.outputs, store) : nullptr;
      dequantizing_ = {nullptr, ending.factor_count == 1, bias, ending.low, ending.high};
    }
    pack(*isa.floats, store);
    product_.release();
  }

  Grain grain(const Geometry& geometry) const override {
    constexpr int64_t kOperationsPerOutput = 10;
    const int64_t vectors = groups_ * panels_.vectors;
    return product_grain(
        geometry, staged_bytes_, vectors * panels_.lanes * depth_ * 4,
        static_cast<double>(groups_) * folding_.cost() + static_cast<double>(vectors * kOperationsPerOutput),
        groups_ > 1 || folding_.is_folded() ? groups_ : panels_.count);
  }

  size_t scratch_bytes(const Geometry& g, int64_t rows) const override {
    // The last run is read to the end of its word.
    return bias_.scratch_bytes() + excess_bytes(g, rows) + staging_for(g, rows).bytes() + kAlignment +
           panels_.padded_columns() * sizeof(int32_t);
  }

  void compute(const Geometry& g, const Band& band) const override {
    const int64_t rows = band.last - band.first;
    if (rows * g.x.output == 1 && band.parts == 1 && takes_lone_rows_) return compute_lone_row(band);
    const Staging staging = staging_for(g, rows);
    auto* row_excess = reinterpret_cast<int32_t*>(band.scratch + bias_.scratch_bytes());
    std::byte* staged = band.scratch + bias_.scratch_bytes() + excess_bytes(g, rows);
    product_.stage(kernels_, packing_, staging, g, band, staged);
    const int32_t* bias = bias_.get(product_.staged_zero(packing_, band), band.scratch);

    const int64_t group_bytes = product_.filter.inputs * staged_bytes_;
    Product product = window_product(g, rows, staging.width * staging.pixel_bytes, staging.pixel_bytes, group_bytes);
    const Dequantizing dequantizing = dequantizing_for(band);
    Product summed = product;
    folding_.apply(product);
    for_each_group(product, band, groups_, columns_, [&](int64_t group) {
      summed.a = product.a = staged + group * group_bytes;
      if (excess_ != 0) sum_excess(summed, row_excess);
      product.b = weights_ + group * group_words_;
      product.c = band.output + group * columns_ * element_bytes(rescaling_.to);
      kernels_.gemm(packing_, product,
                    {bias + group * group_lanes_, excess_ != 0 ? row_excess : nullptr, &rescaling_, group * columns_,
                     band.factors != nullptr ? &dequantizing : nullptr});
    });
  }

 private:
  // Streaming models run little else, and the general way costs them more than their arithmetic.
  void compute_lone_row(const Band& band) const {
    const int64_t count = product_.filter.inputs;
    auto* sums = reinterpret_cast<int32_t*>(band.scratch + bias_.scratch_bytes());
    auto* staged = reinterpret_cast<std::byte*>(sums + panels_.padded_columns());
    const std::byte* row = band.input + (band.first - band.input_row) * count * element_bytes(product_.data);
    kernels_.stage(packing_, product_.data, product_.zero_of(band), row, staged, count);
    kernels_.multiply_row(packing_, staged, depth_, weights_, columns_,
                          bias_.get(product_.staged_zero(packing_, band), band.scratch), sums);
    if (band.factors != nullptr) {
      kernels_.dequantize(dequantizing_for(band), sums, columns_, reinterpret_cast<float*>(band.output));
    } else if (rescaling_.method == Rescaling::Method::none) {
      std::memcpy(band.output, sums, columns_ * sizeof(int32_t));
    } else {
      kernels_.requantize(rescaling_, sums, 1, columns_, band.output);
    }
  }

  Dequantizing dequantizing_for(const Band& band) const {
    Dequantizing dequantizing = dequantizing_;
    dequantizing.factors = band.factors;
    return dequantizing;
  }

  Staging staging_for(const Geometry& g, int64_t rows) const {
    return {g.y.reach(rows), g.x.reach(g.x.output), g.channels * (product_.data == DType::i16 ? 2 : 1),
            g.channels * staged_bytes_};
  }

  size_t excess_bytes(const Geometry& g, int64_t rows) const {
    return excess_ != 0 ? align_up(rows * g.x.output * 4) : 0;
  }

  void sum_excess(Product product, int32_t* row_excess) const {
    static constexpr std::array<int32_t, kAlignment / 4> kNoBias = {};
    static constexpr Rescaling kAsTheyAre = {};
    product.b = excess_weights_;
    product.c = row_excess;
    product.columns = product.c_stride = 1;
    excess_folding_.apply(product);
    kernels_.gemm(packing_, product, {kNoBias.data(), nullptr, &kAsTheyAre, 0});
  }

  // One column's words, each run padded with zeros to whole ones.
  template <class Element>
  void to_words(std::span<const int16_t> weights, int32_t* words) const {
    const int64_t count = run_elements_;
    const int32_t excess = excess_;
    for (int64_t run = 0; run * run_words_ < depth_; ++run) {
      const int16_t* from = weights.data() + run * count;
      auto* to = reinterpret_cast<std::byte*>(words + run * run_words_);
      for (int64_t index = 0; index < count; ++index) {
        const auto element = static_cast<Element>(from[index] + excess);
        std::memcpy(to + index * sizeof(Element), &element, sizeof(Element));
      }
    }
  }

  // Gives [count][depth] words, in `converted` unless the file already has them so, and each column's sum.
  const void* columns_as_words(int64_t first, int64_t count, std::vector<int32_t>& converted, int32_t* sums) const {
    const Filter& filter = product_.filter;
    const int64_t length = filter.taps * filter.inputs;
    const bool is_dense = filter.input_stride == 1 && filter.output_stride == length && length == 4 * depth_;
    if (is_dense && packing_ == Packing::quads && filter.tensor.dtype() == DType::i8 && product_.has_byte_weights()) {
      const int8_t* bytes = reinterpret_cast<const int8_t*>(filter.tensor.bytes()) + first * length;
      for (int64_t column = 0; column < count; ++column)
        sums[column] =
            static_cast<int32_t>(std::accumulate(bytes + column * length, bytes + (column + 1) * length, 0U));
      return bytes;
    }
    converted.resize(count * depth_);
    std::vector<int16_t> weights(length);
    for (int64_t column = 0; column < count; ++column) {
      product_.centered_weights(first + column, weights);
      sums[column] = static_cast<int32_t>(std::accumulate(weights.begin(), weights.end(), 0U));
      int32_t* words = converted.data() + column * depth_;
      packing_ == Packing::quads ? to_words<int8_t>(weights, words) : to_words<int16_t>(weights, words);
    }
    return converted.data();
  }

  void pack_excess(WeightStore& store) {
    auto* panel = store.allocate<int32_t>(depth_ * kernels_.lanes);
    std::fill_n(panel, depth_ * kernels_.lanes, 0);
    std::vector<int32_t> words(depth_);
    to_words<int8_t>(std::vector<int16_t>(product_.filter.taps * product_.filter.inputs), words.data());
    for (int64_t k = 0; k < depth_; ++k) panel[k * kernels_.lanes] = words[k];
    if (excess_folding_.is_folded()) excess_folding_.pack(words.data(), 1, panel);
    excess_weights_ = panel;
  }

  // The panels of each group, and after them the sum of each channel's weights.
  void pack(const FloatKernels& floats, WeightStore& store) {
    const Filter& filter = product_.filter;
    const int64_t panel_words = groups_ * group_words_;
    const auto fill = [&](std::byte* packed) {
      auto* all = reinterpret_cast<int32_t*>(packed);
      packing_team(store, panel_words * 4).run(groups_ * panels_.count, [&](int64_t task, int) {
        const int64_t group = task / panels_.count;
        const int64_t begin = panels_.begin(task % panels_.count);
        const int64_t width = panels_.width(task % panels_.count);
        std::vector<int32_t> unfolded(folding_.is_folded() ? width * depth_ : 0);
        int32_t* panel = folding_.is_folded() ? unfolded.data() : all + group * group_words_ + begin * depth_;
        const int64_t first = group * columns_ + begin;
        const int64_t count = std::min(width, columns_ - begin);
        std::vector<int32_t> converted;
        const void* columns = columns_as_words(first, count, converted, all + panel_words + first);
        pack_panel(floats, columns, depth_, count, 1, depth_, width, reinterpret_cast<float*>(panel));
        if (folding_.is_folded()) folding_.pack(panel, width, all + group * group_words_);
      });
    };
    const std::string form = fmt::format("integer {} {} {} {} {}", folding_.form(), staged_bytes_, groups_,
                                         run_elements_, fmt::join(product_.weight_zeros, ","));
    weights_ = reinterpret_cast<const int32_t*>(
        store.packed(filter.tensor, filter.form(form), byte_size(DType::i32, panel_words + filter.outputs), fill));
    std::vector<int64_t> channels;
    for (int64_t lane = 0; lane < groups_ * group_lanes_; ++lane) {
      const int64_t column = folding_.column_of(lane % group_lanes_);
      channels.push_back(column < 0 ? -1 : lane / group_lanes_ * columns_ + column);
    }
    bias_ = {product_, packing_, {weights_ + panel_words, product_.bias.size()}, channels, store};
  }

  const IntegerKernels& kernels_;
  IntegerProduct product_;
  Packing packing_;
  int64_t staged_bytes_;  // of one element
  int64_t groups_;
  int64_t columns_;  // of one group
  Panels panels_;
  Rescaling rescaling_;
  Dequantizing dequantizing_ = {};
  int64_t run_elements_;
  int64_t run_words_;
  int64_t depth_;  // in words
  Folding folding_;
  int64_t group_lanes_;  // of the bias
  int64_t group_words_;
  Folding excess_folding_;
  bool takes_lone_rows_;
  int32_t excess_ = 0;  // what the stored weights exceed the true ones by
  const int32_t* excess_weights_ = nullptr;
  const int32_t* weights_ = nullptr;
  IntegerBias bias_;
};

}  // namespace

std::unique_ptr<Layer> make_integer_gemm(const Isa& isa, IntegerProduct product, const FloatEnding& ending,
                                         const ProductShape& shape, WeightStore& store) {
  return std::make_unique<IntegerGemmLayer>(isa, std::move(product), ending, shape, store);
}

}  // namespace proa::cpu
