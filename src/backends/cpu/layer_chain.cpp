// Runs several layers depth first. Each thread takes a share of the last layer's rows and works down it a few rows at
// a time, keeping only the rows of the inner tensors that are still needed, so that those never leave its cache.

#include <utility>

#include "backends/cpu/layer.h"

namespace proa::cpu {
namespace {

class ChainCall final : public Call {
 public:
  ChainCall(const std::vector<MadeLayer>& layers, const BoundSizes& sizes, int threads)
      : layers_(layers), images_(sizes(layers[0].shape.batch)) {
    stages_.reserve(layers.size());
    double nanoseconds = 0;
    for (const MadeLayer& made : layers) {
      const Geometry geometry = made.shape.bind(sizes);
      stages_.push_back(
          {geometry, geometry.x.output * geometry.out_channels * static_cast<int64_t>(made.shape.output_bytes)});
      if (threads > 1 && geometry.x.output > 0) nanoseconds += made.layer->grain(geometry).nanoseconds;
    }
    const int64_t workers = useful_threads(nanoseconds * static_cast<double>(images_), threads);
    shares_ = images_ % workers == 0 ? 1 : std::min(workers, height());
    is_shared_ = workers > 1;
    lay_out_scratch();
    scratch_bytes = worker_scratch_ * (is_shared_ ? threads : 1);
  }

  void run(const Buffers& buffers) const override {
    team_for(buffers, is_shared_).run(images_ * shares_, [&](int64_t index, int worker) {
      const Share share(height(), index % shares_, shares_);
      Walk walk = {buffers, index / shares_, buffers.scratch + worker * worker_scratch_};
      const int64_t steps = divide_up(share.size(), step_rows_);
      for (int64_t step = 0; step < steps; ++step) {
        const Share rows(share.size(), step, steps);
        produce(walk, stages_.size() - 1, {share.begin + rows.begin, share.begin + rows.end});
      }
    });
  }

 private:
  static constexpr size_t kLongest = 8;

  struct Stage {
    Geometry geometry;
    int64_t row_bytes;
    size_t window_offset = 0;  // of the rows that are kept, in a worker's scratch
  };
  struct Walk {
    const Buffers& buffers;
    int64_t image;
    std::byte* scratch;
    std::array<Rows, kLongest> kept = {};
  };

  int64_t height() const { return stages_.back().geometry.y.output; }

  void lay_out_scratch() {
    constexpr double kStepBytes = 192 << 10U;
    const auto step_bytes = static_cast<int64_t>(kStepBytes * layers_[0].cutting.band_scale);
    constexpr int64_t kLeastPixels = 48;
    int64_t bytes_per_row = 1;
    int64_t rows = 1;
    for (size_t index = stages_.size() - 1; index > 0; --index) {
      rows *= stages_[index].geometry.y.stride;
      bytes_per_row += std::min(rows, stages_[index].geometry.y.input) * stages_[index - 1].row_bytes;
    }
    step_rows_ = std::min(
        std::max(step_bytes / bytes_per_row, divide_up(kLeastPixels, stages_.back().geometry.x.output)), height());

    size_t layer_scratch = 0;
    rows = step_rows_;
    for (size_t index = stages_.size(); index-- > 0;) {
      Stage& stage = stages_[index];
      if (index + 1 < stages_.size()) {
        stage.window_offset = worker_scratch_;
        worker_scratch_ += align_up(rows * stage.row_bytes);
      }
      layer_scratch =
          std::max(layer_scratch, layers_[index].layer->scratch_bytes(stage.geometry, std::max<int64_t>(rows, 1)));
      rows = std::min(stage.geometry.y.reach(std::max<int64_t>(rows, 1)), stage.geometry.y.input);
    }
    layer_scratch_offset_ = worker_scratch_;
    worker_scratch_ += align_up(layer_scratch);
  }

  // Makes these rows of a layer's output available, and returns where they are.
  const std::byte* produce(Walk& walk, size_t index, Rows wanted) const {
    const Stage& stage = stages_[index];
    const MadeLayer& made = layers_[index];
    const Geometry& g = stage.geometry;
    const auto offset_of = [&](int64_t row) { return (walk.image * g.y.output + row) * stage.row_bytes; };
    const bool is_last = index + 1 == stages_.size();
    std::byte* window =
        is_last ? walk.buffers.output<std::byte>() + offset_of(wanted.first) : walk.scratch + stage.window_offset;

    const Rows kept = std::exchange(walk.kept[index], wanted);
    const Rows missing = {std::max(wanted.first, kept.last), wanted.last};
    if (wanted.first > kept.first && wanted.first < kept.last) {
      std::memmove(window, window + (wanted.first - kept.first) * stage.row_bytes,
                   (kept.last - wanted.first) * stage.row_bytes);
    }
    if (missing.first >= missing.last || stage.row_bytes == 0) return window;

    const Rows input = index > 0 ? rows_under(g.y, missing) : Rows{};
    const size_t image_bytes = g.y.input * g.x.input * g.channels * made.shape.input_bytes;
    made.layer->compute(g, {.input = index > 0 ? produce(walk, index - 1, input)
                                               : walk.buffers.input<std::byte>(0) + walk.image * image_bytes,
                            .input_row = input.first,
                            .output = window + (missing.first - wanted.first) * stage.row_bytes,
                            .residual = made.residual_input >= 0 ? walk.buffers.input<std::byte>(made.residual_input) +
                                                                       offset_of(missing.first)
                                                                 : nullptr,
                            .first = missing.first,
                            .last = missing.last,
                            .part = 0,
                            .parts = 1,
                            .scratch = walk.scratch + layer_scratch_offset_,
                            .data_zero = made.data_zero(walk.buffers),
                            .factors = made.factors(walk.buffers, walk.image)});
    return window;
  }

  const std::vector<MadeLayer>& layers_;
  int64_t images_;
  std::vector<Stage> stages_;
  int64_t shares_ = 1;
  int64_t step_rows_ = 1;
  size_t layer_scratch_offset_ = 0;
  size_t worker_scratch_ = 0;
  bool is_shared_ = false;
};

}  // namespace

std::unique_ptr<Kernel> make_chain_kernel(std::vector<MadeLayer> layers) {
  return make_kernel<ChainCall>(std::move(layers));
}

}  // namespace proa::cpu
