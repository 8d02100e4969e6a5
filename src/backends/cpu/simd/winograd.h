#pragma once

// Winograd's F(4x4, 3x3), with 36 multiplications for a tile in place of 144, for any arithmetic on 32-bit words.
// The weights are mostly transformed again on each run: stored, they would be four times as large, and slower to fetch
// than to compute.
//
// A Form gives: `Word`; `transform_input`, `transform_filter` and `transform_output`, each along one axis;
// `multiply(product, adds)`; `store_tile(place, columns, transform)`, where transform(column, visit) calls
// visit(y, row) for each row of the tile; and `stored(columns, is_last)`, which returns false to give up.

#include <array>

#include "backends/cpu/simd/vec.h"

namespace proa::cpu::PROA_ISA {

inline constexpr int kPoints = 6;
template <class Word, int kCount = kPoints>
using Line = std::array<VecOf<Word>, kCount>;

// Where a tile lies in the band's output.
struct TilePlace {
  int64_t pixel;
  int64_t rows;  // from there to the band's edges
  int64_t columns;
};

// One row of the transformed filter, for `count` neighbouring words of each of the nine taps.
template <class Form, int kPoint, class Word = typename Form::Word>
void transform_filter_row(const Word* taps, int64_t tap_stride, int64_t count, Word* out, int64_t out_stride) {
  for (int64_t index = 0; index < count; index += kLanes) {
    const auto down = [&](int x) PROA_INLINE_LAMBDA {
      const Word* top = taps + index + x * tap_stride;
      return Form::transform_filter(load(top), load(top + 3 * tap_stride), load(top + 6 * tap_stride))[kPoint];
    };
    const Line<Word> row = Form::transform_filter(down(0), down(1), down(2));
    PROA_UNROLL for (int j = 0; j < kPoints; ++j) store(row[j], out + j * out_stride + index);
  }
}

template <class Form>
inline constexpr std::array kFilterRows = {transform_filter_row<Form, 0>, transform_filter_row<Form, 1>,
                                           transform_filter_row<Form, 2>, transform_filter_row<Form, 3>,
                                           transform_filter_row<Form, 4>, transform_filter_row<Form, 5>};

// An odd number of cache lines, so that the 36 positions do not fall into the same cache sets.
constexpr int64_t staggered(int64_t words) { return (divide_up(words, 16) | 1) * 16; }

inline constexpr int64_t kPanelColumns = int64_t{kWidestPanel} * kLanes;
// Six positions' weights for this many input words stay in the first-level cache.
inline constexpr int64_t kDepthAtOnce = 32;
inline constexpr int64_t kFilterStride = staggered(kDepthAtOnce * kPanelColumns);

inline size_t winograd_scratch(int64_t tiles, int64_t depth) {
  const int64_t per_position = staggered(tiles * staggered(depth)) + staggered(tiles * kPanelColumns);
  return (kPoints * kPoints * per_position + kPoints * kFilterStride) * 4;
}

template <class Form>
class Winograd {
 public:
  static bool run(const WinogradBand& band, const Form& form) {
    const int64_t tiles = divide_up(band.width, 4) * divide_up(band.height, 4);
    const int64_t groups = divide_up(tiles, band.most_tiles);
    for (int64_t group = 0; group < groups; ++group) {
      if (!Winograd(band, {tiles * group / groups, tiles * (group + 1) / groups}).run_group(form, group + 1 == groups))
        return false;
    }
    return true;
  }

 private:
  using Word = typename Form::Word;

  Winograd(const WinogradBand& band, Range tiles)
      : band_(band),
        across_(divide_up(band.width, 4)),
        first_tile_(tiles.begin),
        tiles_(tiles.end - tiles.begin),
        input_stride_(staggered(tiles_ * staggered(band.depth))),
        sums_stride_(staggered(tiles_ * kPanelColumns)),
        inputs_(static_cast<Word*>(band.scratch)),
        sums_(inputs_ + kPoints * kPoints * input_stride_),
        filter_(sums_ + kPoints * kPoints * sums_stride_) {}

  bool run_group(const Form& form, bool is_last) const {
    transform_inputs();
    const Panels panels(band_.out_channels, kLanes, kWidestPanel);
    for (int64_t panel = panels.count * band_.part / band_.parts; panel < panels.count * (band_.part + 1) / band_.parts;
         ++panel) {
      const int64_t begin = panels.begin(panel);
      const int64_t width = panels.width(panel);
      band_.transformed != nullptr ? multiply_stored(begin, width) : multiply_transforming(begin, width);
      if (!transform_outputs(form, {begin, lesser(begin + width, band_.out_channels)}, width, is_last)) return false;
    }
    return true;
  }

  void transform_inputs() const {
    const int64_t depth = band_.depth;
    const int64_t line = (4 * across_ + 2) * depth;
    const int64_t stride = input_stride_;
    for (int64_t tile = 0; tile < tiles_; ++tile) {
      const Word* corner = static_cast<const Word*>(band_.input) +
                           4 * ((first_tile_ + tile) / across_ * line + (first_tile_ + tile) % across_ * depth);
      Word* target = inputs_ + tile * staggered(depth);
      for_each_vector<Word>(0, depth, [&](int64_t c, const auto& lanes) PROA_INLINE_LAMBDA {
        Line<Word> rows[kPoints];
        PROA_UNROLL for (int y = 0; y < kPoints; ++y) {
          Line<Word> row;
          PROA_UNROLL for (int x = 0; x < kPoints; ++x) row[x] = lanes.load(corner + y * line + x * depth + c);
          rows[y] = Form::transform_input(row);
        }
        PROA_UNROLL for (int x = 0; x < kPoints; ++x) {
          const Line<Word> column =
              Form::transform_input({rows[0][x], rows[1][x], rows[2][x], rows[3][x], rows[4][x], rows[5][x]});
          PROA_UNROLL for (int y = 0; y < kPoints; ++y) store(column[y], target + (y * kPoints + x) * stride + c);
        }
      });
    }
  }

  void multiply(int position, Range depth, const Word* filter, int64_t width, const Word* wanted_next) const {
    Form::multiply({.a = inputs_ + position * input_stride_ + depth.begin,
                    .rows = tiles_,
                    .row_stride = staggered(band_.depth) * 4,
                    .runs = {depth.end - depth.begin},
                    .b = filter,
                    .columns = width,
                    .c = sums_ + position * sums_stride_,
                    .c_stride = width,
                    .prefetches = wanted_next == nullptr,
                    .wanted_next = wanted_next},
                   depth.begin > 0);
  }

  void multiply_stored(int64_t begin, int64_t width) const {
    const Word* filter = static_cast<const Word*>(band_.transformed) + begin * kPoints * kPoints * band_.depth;
    for (int position = 0; position < kPoints * kPoints; ++position) {
      multiply(position, {0, band_.depth}, filter + position * band_.depth * width, width, nullptr);
    }
  }

  void multiply_transforming(int64_t begin, int64_t width) const {
    const int64_t depth = band_.depth;
    const Word* panel = static_cast<const Word*>(band_.weights) + begin * 9 * depth;
    for (int64_t first = 0; first < depth; first += kDepthAtOnce) {
      const int64_t last = lesser(first + kDepthAtOnce, depth);
      const int64_t count = (last - first) * width;
      const Word* next = panel + (last < depth ? last * width : 9 * depth * width);
      for (int position = 0; position < kPoints * kPoints; ++position) {
        const int x = position % kPoints;
        if (x == 0)
          kFilterRows<Form>[position / kPoints](panel + first * width, depth * width, count, filter_, kFilterStride);
        // Fetches the next block of weights meanwhile: a quarter of a tap for each position.
        const Word* quarter = next + position / 4 * depth * width + position % 4 * (count / 4);
        multiply(position, {first, last}, filter_ + x * kFilterStride, width, quarter);
      }
    }
  }

  bool transform_outputs(Form form, Range columns, int64_t width, bool is_last) const {
    const int64_t stride = sums_stride_;
    for (int64_t tile = 0; tile < tiles_; ++tile) {
      const int64_t top = (first_tile_ + tile) / across_ * 4;
      const int64_t left = (first_tile_ + tile) % across_ * 4;
      const TilePlace place = {top * band_.width + left, band_.height - top, band_.width - left};
      form.store_tile(place, columns, [&](int64_t c, const auto& visit) PROA_INLINE_LAMBDA {
        const Word* sums = sums_ + tile * width + (c - columns.begin);
        Line<Word, 4> halfway[kPoints];
        PROA_UNROLL for (int x = 0; x < kPoints; ++x) {
          Line<Word> column;
          PROA_UNROLL for (int y = 0; y < kPoints; ++y) column[y] = load(sums + (y * kPoints + x) * stride);
          halfway[x] = Form::transform_output(column);
        }
        PROA_UNROLL for (int y = 0; y < 4; ++y) {
          if (y >= place.rows) break;
          visit(y, Form::transform_output(
                       {halfway[0][y], halfway[1][y], halfway[2][y], halfway[3][y], halfway[4][y], halfway[5][y]}));
        }
      });
    }
    return form.stored(columns, is_last);
  }

  const WinogradBand band_;
  int64_t across_;
  int64_t first_tile_;
  int64_t tiles_;
  int64_t input_stride_;
  int64_t sums_stride_;
  Word* inputs_;  // [position][tile][word]
  Word* sums_;    // [position][tile][column of the panel]
  Word* filter_;  // [position in a row][word of the block][column of the panel]
};

}  // namespace proa::cpu::PROA_ISA
