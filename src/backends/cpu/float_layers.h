#pragma once

#include "backends/cpu/layer.h"
#include "backends/cpu/packing.h"

namespace proa::cpu {

// Any convolution or product, as matrix products that read the windows in place.
class GemmLayer final : public Layer {
 public:
  GemmLayer(const FloatKernels& kernels, const Filter& filter, int64_t groups, const Finish& finish,
            const Folding& folding, WeightStore& store);

  Grain grain(const Geometry& geometry) const override;
  size_t scratch_bytes(const Geometry& geometry, int64_t rows) const override;
  void compute(const Geometry& geometry, const Band& band) const override;

  // Lets it skip zeros, which is worth asking for where the data is likely to have many.
  void expect_zeros();
  // The time that a band would take, as a share of the time for all its multiplications.
  double sparse_share(const Geometry& geometry, const Band& band) const;

  const float* weights() const { return weights_; }
  const Finish& finish() const { return finish_; }

 private:
  const FloatKernels& kernels_;
  int64_t groups_;
  int64_t depth_;
  int64_t columns_;  // of one group
  Panels panels_;
  Folding folding_;
  const float* weights_;
  Finish finish_;
  bool skips_zeros_ = false;
};

Epilogue match_float_epilogue(const Node& product, Available available);

// Makes a layer that needs fewer multiplications, and falls back on an unfolded direct one.
using FastConvolution = std::function<std::unique_ptr<Layer>(GemmLayer direct, WeightStore&)>;

// Whether the rounding errors of Winograd's method can do no harm here.
bool allows_winograd(const Node& conv);
// These are null where they would not beat the direct way, which takes `direct_cost` vector operations a pixel.
// Without that figure they take any filter that suits them.
FastConvolution match_winograd(const FloatKernels& kernels, const Geometry& g, std::optional<double> direct_cost);
FastConvolution match_line_winograd(const FloatKernels& kernels, const LayerShape& shape,
                                    std::optional<double> direct_cost);

// Without Winograd's method, and for data without many zeros.
std::unique_ptr<Layer> make_direct_layer(const FloatKernels& kernels, const ProductShape& shape, const Filter& filter,
                                         const Finish& finish, WeightStore& store);

inline Finish from_column(Finish finish, int64_t column) {
  for (const float** by_column : {&finish.bias, &finish.residual, &finish.slopes}) {
    if (*by_column != nullptr) *by_column += column;
  }
  return finish;
}

inline Finish with_residual(Finish finish, const Band& band) {
  finish.residual = reinterpret_cast<const float*>(band.residual);
  return finish;
}

// Copies the input under a band, with zeros around it.
void stage_floats(const Staging& staging, const Geometry& geometry, const Band& band, std::byte* target);

}  // namespace proa::cpu
