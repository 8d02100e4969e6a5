#include "ir/ops/attention.h"

#include "ir/ops/checks.h"
#include "ir/ops/movement.h"
#include "ir/ops/normalize.h"
#include "ir/ops/strided.h"
#include "ir/ops/wide.h"

namespace proa {
namespace {

constexpr size_t kMask = 3;

// The matrices of a tensor [batch, heads, rows, columns], of which the first two axes broadcast.
class Heads {
 public:
  explicit Heads(const Tensor& tensor) : shape_(tensor.shape()), values_(tensor.to_doubles()) {}

  int64_t rows() const { return shape_[2]; }
  int64_t columns() const { return shape_[3]; }
  const double* row(int64_t batch, int64_t head, int64_t row) const {
    return values_.data() + ((batch % shape_[0] * shape_[1] + head % shape_[1]) * rows() + row % rows()) * columns();
  }

 private:
  Shape shape_;
  std::vector<double> values_;
};

}  // namespace

Attention::View Attention::View::of(SymShape shape, SymShape strides, Dim offset, bool heads_first) {
  for (size_t axis = 0; axis < 3; ++axis) strides[axis] = strides[axis] * (1 - equal(shape[axis], 1));
  if (!heads_first) {
    std::swap(shape[1], shape[2]);
    std::swap(strides[1], strides[2]);
  }
  return {std::move(shape), std::move(strides), offset};
}

Attention::View Attention::view(size_t operand, const SymShape& input) const {
  return views[operand] ? *views[operand] : View::of(input, dense_strides(input), 0, heads_first[operand]);
}

TensorTypes Attention::infer(Inference& in) const {
  check_inputs(in, 3, 1);
  check_float(in[0], "the queries");
  std::array<SymShape, 3> shapes;  // with heads first
  SymShape leading;
  for (size_t index = 0; index < shapes.size(); ++index) {
    if (!views[index]) check_rank(in[index], 4, "each operand of attention");
    check_dtype(in[index], in[0].dtype, "each operand of attention");
    const SymShape& shape = shapes[index] = view(index, in[index].shape).shape;
    leading = in.broadcast(leading, {shape[0], shape[1]});
  }
  const auto& [q, k, v] = shapes;
  in.require_equal(k[3], q[3], "the keys' size");
  in.require_equal(v[2], k[2], "the number of values");
  if (in.has(kMask)) {
    check_rank(in[kMask], 4, "the mask");
    check_dtype(in[kMask], in[0].dtype, "the mask");
    in.require_broadcast(in[kMask].shape, {leading[0], leading[1], q[2], k[2]}, "the mask");
  }
  return {{in[0].dtype, {leading[0], q[2], leading[1], v[3]}}};
}

void Attention::reference(const Evaluation& run) const {
  const auto operand = [&](size_t index) {
    const Tensor& input = run.inputs[index];
    if (!views[index]) return Heads(heads_first[index] ? input : transposed(input, {0, 2, 1, 3}));
    const Tensor viewed(input.dtype(), run.sizes(views[index]->shape));
    copy_region(viewed.shape(), {input, run.sizes(views[index]->offset), run.sizes(views[index]->strides)},
                dense(viewed));
    return Heads(viewed);
  };
  const Heads q = operand(0);
  const Heads k = operand(1);
  const Heads v = operand(2);
  const Heads mask(run.has(kMask) ? run.inputs[kMask] : Tensor::zeros(DType::f32, {1, 1, 1, 1}));

  const Shape& shape = run.outputs[0].shape();
  std::vector<double> result(shape.count());
  std::vector<double> weights(k.rows());
  for (int64_t row = 0; row < shape.count(0, 3); ++row) {
    const int64_t head = row % shape[2];
    const int64_t token = row / shape[2] % shape[1];
    const int64_t batch = row / shape[2] / shape[1];
    const double* query = q.row(batch, head, token);
    const double* added = mask.row(batch, head, token);
    for (int64_t key = 0; key < k.rows(); ++key) {
      weights[key] = scale * dot_product(query, k.row(batch, head, key), q.columns()) + added[key % mask.columns()];
    }
    softmax_in_place(weights);
    for (double& weight : weights) weight = zeroes_nan && std::isnan(weight) ? 0 : weight;
    double* y = result.data() + row * v.columns();
    for (int64_t key = 0; key < k.rows(); ++key) {
      const double* value = v.row(batch, head, key);
      for (int64_t i = 0; i < v.columns(); ++i) y[i] += weights[key] * value[i];
    }
  }
  run.outputs[0].store(result);
}

}  // namespace proa
