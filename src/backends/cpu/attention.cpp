// Attention one head at a time, with the scores of a few queries at a time staying in the cache.

#include "ir/ops/attention.h"

#include <cmath>

#include "backends/cpu/offers.h"
#include "backends/cpu/packing.h"

namespace proa::cpu {
namespace {

// In floats. A stride is 0 where the operand is broadcast.
struct HeadLayout {
  int64_t offset = 0;
  int64_t batch = 0;
  int64_t head = 0;
  int64_t token = 0;
};

struct AttentionSetup : NodeSetup {
  std::array<Attention::View, 3> views;
};

class AttentionCall final : public Call {
 public:
  AttentionCall(const AttentionSetup& setup, const BoundSizes& sizes, int threads) : kernels_(*setup.kernels) {
    const Node& node = *setup.node;
    const Attention& op = *node.op.as<Attention>();
    scale_ = op.scale;
    zeroes_nan_ = op.zeroes_nan;
    for (size_t index = 0; index < 3; ++index) {
      const Attention::View& view = setup.views[index];
      layouts_[index] = {sizes(view.offset), sizes(view.strides[0]), sizes(view.strides[1]), sizes(view.strides[2])};
    }
    const Shape output = sizes(node.output()->shape());
    batch_ = output[0];
    queries_ = output[1];
    heads_ = output[2];
    value_size_ = output[3];
    keys_ = sizes(setup.views[1].shape[2]);
    key_size_ = sizes(setup.views[1].shape[3]);
    if (node.input(3) != nullptr) {
      const Shape mask = sizes(node.inputs[3]->shape());
      const Shape strides = broadcast_strides(mask, 4);
      layouts_[3] = {0, strides[0], strides[1], strides[2]};
      mask_length_ = mask.back();
    }

    const double operations = static_cast<double>(batch_ * heads_ * (queries_ + 8)) *
                              static_cast<double>(keys_ * (key_size_ + value_size_ + 40)) /
                              static_cast<double>(kernels_.lanes);
    const int64_t workers = useful_threads(operations * kNanosecondsPerVectorOperation, threads);
    is_shared_ = workers > 1;
    bands_ = batch_ * heads_ >= 2 * workers || (batch_ * heads_) % workers == 0 ? 1 : std::min(workers, queries_);
    packed_keys_ = round_up(keys_, kernels_.lanes) * key_size_;
    packed_values_ = round_up(value_size_, kernels_.lanes) * keys_;
    const int64_t block = round_up(std::min(kQueriesAtOnce, queries_) * keys_, kernels_.lanes);
    worker_floats_ = packed_keys_ + packed_values_ + block * (mask_length_ == 1 ? 2 : 1);
    scratch_bytes = worker_floats_ * sizeof(float) * threads;
  }

  void run(const Buffers& buffers) const override {
    if (keys_ == 0) {
      std::fill_n(buffers.output<float>(), batch_ * queries_ * heads_ * value_size_, 0.0F);
      return;
    }
    team_for(buffers, is_shared_).run(batch_ * heads_ * bands_, [&](int64_t task, int worker) {
      compute(buffers, task / bands_ / heads_, task / bands_ % heads_, Share(queries_, task % bands_, bands_),
              reinterpret_cast<float*>(buffers.scratch) + worker * worker_floats_);
    });
  }

 private:
  static constexpr int64_t kQueriesAtOnce = 24;

  void compute(const Buffers& buffers, int64_t item, int64_t head, Share queries, float* keys) const {
    const auto operand = [&](size_t index, int64_t token) {
      const HeadLayout& layout = layouts_[index];
      return buffers.input<float>(index) + layout.offset + item * layout.batch + head * layout.head +
             token * layout.token;
    };
    float* values = keys + packed_keys_;
    float* scores = values + packed_values_;
    // In decoding, packing would take longer than the products.
    const bool is_lone = queries_ == 1;
    const LoneQuery lone = {operand(0, 0), operand(1, 0), operand(2, 0),     keys_,
                            key_size_,     value_size_,   layouts_[1].token, layouts_[2].token};
    if (!is_lone) {
      pack_matrix(kernels_, operand(1, 0), key_size_, keys_, 1, layouts_[1].token, keys);
      pack_matrix(kernels_, operand(2, 0), keys_, value_size_, layouts_[2].token, 1, values);
    }

    for (int64_t first = queries.begin; first < queries.end; first += kQueriesAtOnce) {
      const int64_t rows = std::min(kQueriesAtOnce, queries.end - first);
      if (is_lone) {
        kernels_.score_keys(lone, scores);
      } else if (key_size_ > 0) {
        kernels_.gemm({operand(0, first), rows, layouts_[0].token * 4, {key_size_}, keys, keys_, scores, keys_}, {});
      } else {
        std::fill_n(scores, rows * keys_, 0.0F);
      }
      const float* mask = mask_length_ > 0 ? operand(3, first) : nullptr;
      int64_t mask_stride = layouts_[3].token;
      if (mask_length_ == 1) {
        float* stretched = scores + rows * keys_;
        kernels_.copy({rows, keys_, mask_stride, 0, keys_, 1}, mask, stretched, sizeof(float));
        mask = stretched;
        mask_stride = keys_;
      }
      kernels_.attention_weights(scores, rows, keys_, scale_, mask, mask_stride);
      // A softmax is NaN throughout or nowhere.
      for (float* row = scores; zeroes_nan_ && row < scores + rows * keys_; row += keys_) {
        if (std::isnan(*row)) std::fill_n(row, keys_, 0.0F);
      }
      float* output = buffers.output<float>() + ((item * queries_ + first) * heads_ + head) * value_size_;
      if (is_lone) return kernels_.mix_values(lone, scores, output);
      kernels_.gemm({scores, rows, keys_ * 4, {keys_}, values, value_size_, output, heads_ * value_size_}, {});
    }
  }

  const FloatKernels& kernels_;
  std::array<HeadLayout, 4> layouts_;
  float scale_;
  bool zeroes_nan_;
  bool is_shared_;
  int64_t batch_;
  int64_t heads_;
  int64_t queries_;
  int64_t keys_;
  int64_t key_size_;
  int64_t value_size_;
  int64_t mask_length_ = 0;
  int64_t bands_;
  int64_t packed_keys_;
  int64_t packed_values_;
  int64_t worker_floats_;
};

}  // namespace

std::optional<Offer> offer_attention(const Site& site) {
  const Node& node = site.node;
  const auto* attention = node.op.as<Attention>();
  if (attention == nullptr || node.output()->dtype() != DType::f32) return std::nullopt;
  AttentionSetup setup = {{&node, site.isa.floats}, {}};
  for (size_t index = 0; index < 3; ++index) setup.views[index] = attention->view(index, node.inputs[index]->shape());
  return plain_offer<AttentionCall>("attention", node, setup);
}

}  // namespace proa::cpu
