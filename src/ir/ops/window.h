#pragma once

#include "core/function_ref.h"
#include "ir/op.h"

namespace proa {

// Windowed operators take channels last: [batch, spatial axes..., channels].

struct WindowAxis {
  int64_t size = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  Dim before = 0;  // padding; negative only for ConvTranspose
  Dim after = 0;

  int64_t span() const { return (size - 1) * dilation + 1; }
  bool is_pointwise() const { return size == 1 && stride == 1 && before == 0 && after == 0; }
};
using Window = std::vector<WindowAxis>;

// Throws unless sizes, strides and dilations are in [1, 2^31).
void check_window(const Window& window);

// Pads so that the output has ceil(input / stride) elements; an odd element goes after, or else before.
void pad_same(WindowAxis& axis, Dim input, bool odd_after = true);

// How many whole windows fit the padded input. Requires that the padding is not negative.
Dim window_count(Inference& in, const WindowAxis& axis, Dim input);

// For reference meanings: a window laid over an image at each position of a grid. Pixels and positions are numbered in
// row-major order across the batch, and taps within the window.
class WindowWalk {
 public:
  // Both shapes are [batch, spatial axes..., channels].
  WindowWalk(const Window& window, const BoundSizes& sizes, const Shape& grid, const Shape& image);

  int64_t positions() const { return grid_.count(0, grid_.rank() - 1); }
  // Visits the taps that fall inside the image.
  void for_each_tap(int64_t position, FunctionRef<void(int64_t tap, int64_t pixel)> visit) const;
  // How many taps fall inside the image or its padding.
  double padded_taps(int64_t position) const;

 private:
  // The batch index, then the first tap's place along each spatial axis.
  Shape corner(int64_t position) const;

  const Window& window_;
  Shape grid_;
  Shape image_;
  Shape before_;
  Shape after_;
};

}  // namespace proa
