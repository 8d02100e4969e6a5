#include "backends/cpu/integer_layers.h"

#include "backends/cpu/rescaling.h"
#include "ir/match.h"
#include "ir/ops/conv.h"

namespace proa::cpu {
namespace {

std::vector<int32_t> constant_ints(const Value* value, size_t absent_count) {
  if (value == nullptr) return std::vector<int32_t>(absent_count);
  const std::vector<int64_t> wide = value->constant.to_ints();
  return {wide.begin(), wide.end()};
}

template <class T>
void center(const Filter& filter, int64_t channel, int32_t zero, int16_t* weights) {
  const T* source = reinterpret_cast<const T*>(filter.tensor.bytes()) + channel * filter.output_stride;
  const int64_t inputs = filter.inputs;
  const int64_t stride = filter.input_stride;
  for (int64_t tap = 0; tap < filter.taps; ++tap, source += filter.tap_stride, weights += inputs) {
    for (int64_t input = 0; input < inputs; ++input)
      weights[input] = static_cast<int16_t>(source[input * stride] - zero);
  }
}

bool is_byte(DType dtype) { return dtype == DType::i8 || dtype == DType::u8; }

// Sums wrap at 32 bits, which is right wherever the whole sum fits.
int32_t less_product(int32_t value, int32_t a, int32_t b) { return static_cast<int32_t>(value - int64_t{a} * b); }

FloatEnding match_float_ending(const Value* sums, Available available) {
  FloatEnding ending;
  const Value* last = sums;
  const auto next = [&](MapOp op) -> const Node* {
    const Node* user = last->sole_user();
    const bool fits = user != nullptr && available(*user) && user->op.as<Map>() != nullptr &&
                      user->op.as<Map>()->op == op && user->output()->dtype() == DType::f32;
    return fits ? user : nullptr;
  };
  const auto take = [&](const Node* node) { last = ending.nodes.emplace_back(node)->output(); };
  const Node* cast = next(MapOp::cast);
  if (cast == nullptr) return {};
  take(cast);
  const Node* scaling = next(MapOp::mul);
  if (scaling == nullptr) return {};
  ending.factors = other_operand(*scaling, last);
  SymShape shape = ending.factors->shape();
  ending.differs_by_image = sums->made_by<Conv>() != nullptr && std::ssize(shape) == sums->rank() && shape[0] != 1 &&
                            shape[0] == sums->dim(0);
  if (ending.differs_by_image) shape[0] = 1;
  const Dim count = product(shape);
  if (std::ssize(shape) > sums->rank() || (count != 1 && (count != shape.back() || count != sums->dim(-1)))) return {};
  ending.factor_count = count.value();
  take(scaling);
  if (const Node* sum = next(MapOp::add)) {
    const Value* bias = other_operand(*sum, last);
    if (!bias->is_constant() || !is_per_channel(bias, last)) return ending;
    ending.bias = bias;
    take(sum);
  }
  if (const Node* clamp = next(MapOp::clamp)) {
    ending.low = clamp->op.as<Map>()->alpha;
    ending.high = clamp->op.as<Map>()->beta;
    take(clamp);
  }
  return ending;
}

}  // namespace

IntegerProduct::IntegerProduct(const Node& node, const Requantize* op)
    : filter(Filter::of(node)),
      requantize(op),
      data(node.inputs[kData]->dtype()),
      weight_zeros(constant_ints(node.input(kWeightsZero), 1)),
      bias(constant_ints(node.input(kBias), filter.outputs)) {
  const Value* zero = node.input(kDataZero);
  if (zero == nullptr || zero->is_constant()) data_zero = constant_ints(zero, 1)[0];
}

void IntegerProduct::centered_weights(int64_t channel, std::span<int16_t> weights) const {
  const int32_t zero = weight_zeros[weight_zeros.size() > 1 ? channel : 0];
  (filter.tensor.dtype() == DType::i8 ? center<int8_t> : center<uint8_t>)(filter, channel, zero, weights.data());
}

bool IntegerProduct::has_byte_weights() const {
  const int32_t middle = filter.tensor.dtype() == DType::i8 ? 0 : 128;
  return std::ranges::count(weight_zeros, middle) == std::ssize(weight_zeros);
}

bool IntegerProduct::has_small_sums() const {
  std::vector<int16_t> weights(filter.taps * filter.inputs);
  for (int64_t channel = 0; channel < filter.outputs; ++channel) {
    centered_weights(channel, weights);
    int64_t largest = std::abs(int64_t{bias[channel]});
    for (const int16_t weight : weights) largest += int64_t{std::abs(weight)} << 15;
    if (largest > INT32_MAX) return false;
  }
  return true;
}

int32_t IntegerProduct::zero_of(const Band& band) const {
  if (data_zero) return *data_zero;
  const auto byte = std::to_integer<uint8_t>(*band.data_zero);
  return data == DType::i8 ? static_cast<int8_t>(byte) : byte;
}

int32_t IntegerProduct::staged_zero(Packing packing, const Band& band) const {
  if (packing == Packing::pairs) return 0;
  return zero_of(band) + (data == DType::i8 ? 128 : 0) - (kQuadData == DType::i8 ? 128 : 0);
}

void IntegerProduct::stage(const IntegerKernels& kernels, Packing packing, Staging staging, const Geometry& geometry,
                           const Band& band, std::byte* target) const {
  const int32_t zero = zero_of(band);
  staging.fill = static_cast<uint8_t>(staged_zero(packing, band));
  staging.stage(geometry, band, target, [&](const std::byte* from, std::byte* to, int64_t pixels) {
    kernels.stage(packing, data, zero, from, to, pixels * geometry.channels);
  });
}

IntegerBias::IntegerBias(const IntegerProduct& product, Packing packing, std::span<const int32_t> weight_sums,
                         std::span<const int64_t> channels, WeightStore& store)
    : lanes_(channels.size() + kAlignment / sizeof(int32_t)) {
  std::vector<int32_t> bias = product.bias;
  if (product.data_zero || packing == Packing::pairs) {
    const int32_t zero = product.staged_zero(packing, {});
    for (size_t channel = 0; channel < bias.size(); ++channel)
      bias[channel] = less_product(bias[channel], zero, weight_sums[channel]);
  } else {
    weight_sums_ = pack_lanes(weight_sums, channels, store);
  }
  bias_ = pack_lanes(bias, channels, store);
}

const int32_t* IntegerBias::get(int32_t staged_zero, std::byte* scratch) const {
  if (weight_sums_ == nullptr) return bias_;
  auto* bias = reinterpret_cast<int32_t*>(scratch);
  for (size_t lane = 0; lane < lanes_; ++lane) bias[lane] = less_product(bias_[lane], staged_zero, weight_sums_[lane]);
  return bias;
}

std::optional<LayerMatch> match_integer_product(const Site& site) {
  const Node& node = site.node;
  auto shape =
      node.outputs.size() == 1 && is_integer(node.output()->dtype()) ? match_product_shape(node) : std::nullopt;
  if (!shape || !has_fixed_weights(node) || !is_byte(node.inputs[kWeights]->dtype())) return std::nullopt;
  if (node.input(kWeightsZero) != nullptr && !node.inputs[kWeightsZero]->is_constant()) return std::nullopt;
  const Node* user = node.output()->sole_user();
  const auto* requantize = user != nullptr && site.available(*user) ? user->op.as<Requantize>() : nullptr;
  if (requantize != nullptr && !can_rescale(*requantize)) requantize = nullptr;

  const IntegerProduct product(node, requantize);
  if (!is_byte(product.data)) {
    const auto fits = [](int64_t value) { return value == static_cast<int32_t>(value); };
    const bool has_small_bias =
        node.input(kBias) == nullptr || std::ranges::all_of(node.inputs[kBias]->constant.to_ints(), fits);
    if (product.data != DType::i16 || product.data_zero != 0 || requantize == nullptr || !has_small_bias ||
        !product.has_small_sums()) {
      return std::nullopt;
    }
  }
  // Along a row, neighbouring taps fill the words that too few channels would not.
  if (shape->shape.x.is_single() && shape->shape.channels % 4 != 0 && shape->shape.y.window.size > 1) {
    std::swap(shape->shape.x, shape->shape.y);
  }
  shape->shape.output_bytes = requantize != nullptr ? element_bytes(requantize->to) : sizeof(int32_t);

  LayerMatch match = {
      shape->is_depthwise ? "integer_depthwise" : "integer_gemm", {&node}, shape->shape, nullptr, true, {}};
  if (requantize != nullptr) match.nodes.push_back(user);
  if (!product.data_zero) match.data_zero = node.inputs[kDataZero];
  if (prefers_integer_winograd(site, product, *shape)) {
    match.name = "integer_winograd";
    match.works_by_rows = false;
    match.make = [isa = site.isa, product](WeightStore& store) { return make_integer_winograd(isa, product, store); };
    return match;
  }
  const bool may_dequantize = requantize == nullptr && !shape->is_depthwise;
  const FloatEnding ending = may_dequantize ? match_float_ending(node.output(), site.available) : FloatEnding();
  match.nodes.insert(match.nodes.end(), ending.nodes.begin(), ending.nodes.end());
  match.factors = ending.factors;
  match.factors_stride = ending.differs_by_image ? ending.factor_count : 0;
  match.make = [isa = site.isa, product, ending, shape = *shape](WeightStore& store) {
    return shape.is_depthwise ? make_integer_depthwise(isa, product, shape.shape, store)
                              : make_integer_gemm(isa, product, ending, shape, store);
  };
  return match;
}

}  // namespace proa::cpu
