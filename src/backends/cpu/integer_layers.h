#pragma once

#include <cmath>

#include "backends/cpu/layer.h"
#include "backends/cpu/packing.h"
#include "ir/ops/requantize.h"

namespace proa::cpu {

// An integer Conv or MatMul with fixed weights, and the Requantize after it, if any.
class IntegerProduct {
 public:
  IntegerProduct(const Node& node, const Requantize* op);

  // A channel's weights, [tap][input], less their zero point.
  void centered_weights(int64_t channel, std::span<int16_t> weights) const;
  // Whether all of those fit in int8.
  bool has_byte_weights() const;
  // Whether no sum can pass 32 bits.
  bool has_small_sums() const;

  int32_t zero_of(const Band& band) const;
  // The data's zero point as the kernels see it. For pairs it is already subtracted.
  int32_t staged_zero(Packing packing, const Band& band) const;
  void stage(const IntegerKernels& kernels, Packing packing, Staging staging, const Geometry& geometry,
             const Band& band, std::byte* target) const;

  // Drops the weights, which are only needed for packing.
  void release() { filter.tensor = {}; }

  Filter filter;
  const Requantize* requantize;
  DType data;
  std::vector<int32_t> weight_zeros;  // one, or one for each channel
  std::vector<int32_t> bias;
  std::optional<int32_t> data_zero;  // unless it is only known when it runs
};

// The first sums of each lane: the bias, less what the data's zero point adds through the weights.
class IntegerBias {
 public:
  IntegerBias() = default;
  IntegerBias(const IntegerProduct& product, Packing packing, std::span<const int32_t> weight_sums,
              std::span<const int64_t> channels, WeightStore& store);

  size_t scratch_bytes() const { return weight_sums_ != nullptr ? align_up(lanes_ * sizeof(int32_t)) : 0; }
  const int32_t* get(int32_t staged_zero, std::byte* scratch) const;

 private:
  size_t lanes_ = 0;
  const int32_t* bias_ = nullptr;
  const int32_t* weight_sums_ = nullptr;  // null where the zero point is known, and already in the bias
};

// The Maps that turn a product's sums into floats: a cast, a multiplication, and perhaps a bias and a clamp.
struct FloatEnding {
  std::vector<const Node*> nodes = {};  // none where there are no such Maps
  const Value* factors = nullptr;
  int64_t factor_count = 0;  // for one image: 1, or one for each channel
  bool differs_by_image = false;
  const Value* bias = nullptr;
  float low = -INFINITY;
  float high = INFINITY;
};

std::unique_ptr<Layer> make_integer_gemm(const Isa& isa, IntegerProduct product, const FloatEnding& ending,
                                         const ProductShape& shape, WeightStore& store);
bool prefers_integer_winograd(const Site& site, const IntegerProduct& product, const ProductShape& shape);
std::unique_ptr<Layer> make_integer_winograd(const Isa& isa, IntegerProduct product, WeightStore& store);
std::unique_ptr<Layer> make_integer_depthwise(const Isa& isa, IntegerProduct product, const LayerShape& shape,
                                              WeightStore& store);

}  // namespace proa::cpu
