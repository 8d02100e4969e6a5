// Runs one layer, cut into bands of rows and parts of the channels.

#include "backends/cpu/layer.h"

namespace proa::cpu {
namespace {

class SingleCall final : public Call {
 public:
  SingleCall(const MadeLayer& made, const BoundSizes& sizes, int threads)
      : made_(made), geometry_(made.shape.bind(sizes)), images_(sizes(made.shape.batch)) {
    if (made.shape.is_pointwise() && made.factors_stride == 0) {
      const int64_t pixels = images_ * geometry_.y.input * geometry_.x.input;
      geometry_.y = {pixels, pixels};
      geometry_.x = {};
      images_ = 1;
    }
    const Grain grain = made.layer->grain(geometry_);
    const int64_t workers = useful_threads(grain.nanoseconds * static_cast<double>(images_), threads);
    cut(grain, workers);
    worker_scratch_ = align_up(made.layer->scratch_bytes(geometry_, std::min(band_rows(), geometry_.y.output)));
    is_shared_ = workers > 1;
    scratch_bytes = worker_scratch_ * (is_shared_ ? threads : 1);
  }

  void run(const Buffers& buffers) const override {
    team_for(buffers, is_shared_).run(images_ * bands_ * parts_, [&](int64_t index, int worker) {
      compute(buffers, index, worker);
    });
  }

 private:
  void cut(const Grain& grain, int64_t workers) {
    multiple_ = grain.row_multiple;
    units_ = divide_up(geometry_.y.output, multiple_);
    const auto [band_scale, split] = made_.cutting;
    const int64_t most_rows =
        std::max(static_cast<int64_t>(static_cast<double>(grain.most_rows) * band_scale), multiple_);
    bands_ = most_rows >= geometry_.y.output ? 1 : divide_up(geometry_.y.output, most_rows);
    if (workers == 1 || images_ % workers == 0) return;
    // What a split of this many pieces wastes is the wait for the thread with one more.
    const auto waste = [&](int64_t pieces) {
      return static_cast<double>(round_up(pieces, workers)) / static_cast<double>(pieces);
    };
    const double by_rows = waste(units_) * (grain.prefers_parts ? 1.3 : 1);
    if (split == Cutting::Split::usual ? waste(grain.most_parts) * 1.1 < by_rows : split == Cutting::Split::channels) {
      parts_ = std::min(grain.most_parts, workers);
    } else {
      bands_ = std::min(round_up(bands_, workers), units_);
    }
  }

  int64_t band_rows() const { return (bands_ == 1 ? units_ : divide_up(units_, bands_)) * multiple_; }

  void compute(const Buffers& buffers, int64_t index, int worker) const {
    const Geometry& g = geometry_;
    const int64_t bands = images_ * bands_;
    const int64_t part = parts_ == 1 ? 0 : index / bands;
    const int64_t image = images_ == 1 ? 0 : (index - part * bands) / bands_;
    const Share units(units_, index - part * bands - image * bands_, bands_);
    const int64_t first = units.begin * multiple_;
    const auto output_offset = (image * g.y.output + first) * g.x.output * g.out_channels * made_.shape.output_bytes;
    const std::byte* residual = made_.residual_input >= 0 ? buffers.input<std::byte>(1) + output_offset : nullptr;
    made_.layer->compute(
        g, {.input = buffers.input<std::byte>(0) + image * g.y.input * g.x.input * g.channels * made_.shape.input_bytes,
            .input_row = 0,
            .output = buffers.output<std::byte>() + output_offset,
            .residual = residual,
            .first = first,
            .last = std::min(units.end * multiple_, g.y.output),
            .part = part,
            .parts = parts_,
            .scratch = buffers.scratch + worker * worker_scratch_,
            .data_zero = made_.data_zero(buffers),
            .factors = made_.factors(buffers, image)});
  }

  const MadeLayer& made_;
  Geometry geometry_;
  int64_t images_;
  int64_t multiple_ = 1;
  int64_t units_ = 1;  // of `multiple_` rows
  int64_t bands_ = 1;
  int64_t parts_ = 1;
  size_t worker_scratch_ = 0;
  bool is_shared_ = false;
};

}  // namespace

std::unique_ptr<Kernel> make_single_kernel(MadeLayer layer) { return make_kernel<SingleCall>(std::move(layer)); }

}  // namespace proa::cpu
