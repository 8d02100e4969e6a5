#include "ir/build.h"

#include <cmath>
#include <numeric>

#include "ir/ops/gather.h"
#include "ir/ops/matmul.h"
#include "ir/ops/select.h"
#include "ir/ops/sizes.h"

namespace proa {
namespace {

Value* slice_axis(Builder& b, Value* x, int axis, Slice::Axis range) {
  std::vector<Slice::Axis> axes = whole_axes(x);
  axes[axis] = range;
  return slice(b, x, std::move(axes));
}

// Applies the negative amounts, and leaves the others.
Value* crop(Builder& b, Value* x, SymShape& before, SymShape& after) {
  check_model(before.size() == x->shape().size() && after.size() == before.size(),
              "expected padding for {} axes, got it for {}", x->rank(), before.size());
  std::vector<Slice::Axis> axes;
  for (int axis = 0; axis < x->rank(); ++axis) {
    const Dim start = max(-before[axis], 0);
    axes.push_back({start, x->dim(axis) - start - max(-after[axis], 0)});
    before[axis] = max(before[axis], 0);
    after[axis] = max(after[axis], 0);
  }
  return slice(b, x, std::move(axes));
}

// What the `count` positions from `first` on stand for, outside an axis of `size`.
Value* border_indices(Builder& b, Dim size, Dim first, Dim count, BorderMode mode) {
  const auto with = [&](MapOp op, Value* x, Dim operand) { return map(b, op, {x, size_scalar(b, operand)}); };
  Value* index = with(MapOp::add, b.emit(Iota{count}, {}), first);
  if (mode == BorderMode::edge) return with(MapOp::min, with(MapOp::max, index, 0), size - 1);
  if (mode == BorderMode::wrap) return with(MapOp::mod, index, size);
  const bool reflects = mode == BorderMode::reflect;
  const Dim period = reflects ? max(2 * size - 2, 1) : 2 * size;
  Value* phase = with(MapOp::mod, index, period);
  return map(b, MapOp::min, {phase, map(b, MapOp::sub, {size_scalar(b, reflects ? period : period - 1), phase})});
}

Value* pad_axis_with_border(Builder& b, Value* x, int axis, Dim before, Dim after, BorderMode mode) {
  const Dim size = x->dim(axis);
  const int64_t skipped = mode == BorderMode::reflect ? 1 : 0;
  const bool mirrors = mode == BorderMode::reflect || mode == BorderMode::symmetric;
  if (!mirrors || less(size - skipped, max(before, after)) != 0) {
    const auto border = [&](Dim first, Dim count) {
      return gather(b, x, border_indices(b, size, first, count, mode), axis);
    };
    return concat(b, {border(-before, before), x, border(size, after)}, axis);
  }
  return concat(b,
                {slice_axis(b, x, axis, {before - 1 + skipped, before, -1}), x,
                 slice_axis(b, x, axis, {size - 1 - skipped, after, -1})},
                axis);
}

}  // namespace

Value* scalar(Builder& b, DType dtype, double value) { return b.constant(Tensor::of(dtype, {}, std::span(&value, 1))); }

Value* int_vector(Builder& b, std::span<const int64_t> values) {
  return b.constant(Tensor::of(DType::i64, {std::ssize(values)}, values));
}

Value* filled(Builder& b, DType dtype, SymShape shape, double value) {
  return expand(b, scalar(b, dtype, value), std::move(shape));
}

Value* size_scalar(Builder& b, Dim size, DType dtype) { return cast(b, b.sizes({size}, {}), dtype); }

Value* map(Builder& b, MapOp op, Values operands) { return b.emit(Map{op}, std::move(operands)); }

Value* map(Builder& b, MapOp op, Value* x, double operand) { return map(b, op, {x, scalar(b, x->dtype(), operand)}); }

Value* cast(Builder& b, Value* x, DType to) {
  return x->dtype() == to ? x : b.emit(Map{.op = MapOp::cast, .to = to}, {x});
}

Value* clamp(Builder& b, Value* x, double low, double high) {
  if (is_float(x->dtype()) && x->dtype() != DType::f64) {
    return b.emit(Map{MapOp::clamp, static_cast<float>(low), static_cast<float>(high)}, {x});
  }
  if (low != -INFINITY) x = map(b, MapOp::max, x, low);
  return high != INFINITY ? map(b, MapOp::min, x, high) : x;
}

Value* reshape(Builder& b, Value* x, SymShape shape) {
  if (x->made_by<Reshape>() != nullptr) x = x->producer->inputs[0];
  return shape == x->shape() ? x : b.emit(Reshape{std::move(shape)}, {x});
}

Value* unsqueeze(Builder& b, Value* x, std::span<const int64_t> axes) {
  const std::vector<int> added = normalize_axes(axes, x->rank() + static_cast<int>(axes.size()));
  check_model(added.size() == axes.size(), "an axis is named twice");
  SymShape shape = x->shape();
  for (const int axis : added) shape.insert(shape.begin() + axis, 1);
  return reshape(b, x, std::move(shape));
}

Value* unsqueeze(Builder& b, Value* x, int64_t axis) { return unsqueeze(b, x, std::span(&axis, 1)); }

Value* squeeze(Builder& b, Value* x, std::span<const int64_t> axes) {
  const std::vector<int> removed = normalize_axes(axes, x->rank());
  SymShape shape;
  for (int axis = 0; axis < x->rank(); ++axis) {
    if (std::ranges::count(removed, axis) > 0) {
      b.require_equal(x->dim(axis), 1, "the size of a squeezed axis");
    } else {
      shape.push_back(x->dim(axis));
    }
  }
  return reshape(b, x, std::move(shape));
}

Value* squeeze(Builder& b, Value* x, int64_t axis) { return squeeze(b, x, std::span(&axis, 1)); }

Value* with_rank(Builder& b, Value* x, int rank) {
  check_model(x->rank() <= rank, "expected at most {} axes, got {}", rank, x->rank());
  SymShape shape = x->shape();
  shape.insert(shape.begin(), rank - x->rank(), 1);
  return reshape(b, x, std::move(shape));
}

Value* along_axis(Builder& b, Value* vector, int64_t axis, int rank) {
  SymShape shape(rank - normalize_axis(axis, rank), 1);
  shape[0] = vector->count();
  return reshape(b, vector, std::move(shape));
}

Value* transpose(Builder& b, Value* x, Permutation permutation) {
  bool moves = std::ssize(permutation) != x->rank();
  for (int axis = 0; axis < std::ssize(permutation); ++axis) moves = moves || permutation[axis] != axis;
  return moves ? b.emit(Transpose{std::move(permutation)}, {x}) : x;
}

Value* move_axis(Builder& b, Value* x, int64_t from, int64_t to) {
  const int moved = normalize_axis(from, x->rank());
  Permutation permutation(x->rank());
  std::iota(permutation.begin(), permutation.end(), 0);
  permutation.erase(permutation.begin() + moved);
  permutation.insert(permutation.begin() + normalize_axis(to, x->rank()), moved);
  return transpose(b, x, std::move(permutation));
}

Slice::Axis slice_range(Dim size, Dim start, Dim end, Dim step) {
  check_model(step != 0, "a slice has step 0");
  // Files write "to the end" as the largest integer; tame that before any arithmetic.
  const auto tamed = [](Dim value) { return max(min(value, ReadSizes::kLimit), -ReadSizes::kLimit); };
  const Dim backward = less(step, 0);
  const auto position = [&](Dim index) {
    // No axis is longer than the largest int32 in a file that uses it to mean "to the end".
    constexpr int64_t kInt32Max = std::numeric_limits<int32_t>::max();
    if (index == kInt32Max && !size.is_known()) return size - backward;
    index = tamed(index);
    return select(less(index, 0), max(index + size, -backward), min(index, size - backward));
  };
  const Dim first = position(start);
  const Dim last = position(end);
  step = tamed(step);
  const Dim distance = max(select(backward, first - last, last - first), 0);
  const Dim count = ceil_div(distance, max(step, -step));
  return {first, count, count == 1 ? 1 : step};
}

std::vector<Slice::Axis> whole_axes(const Value* x) {
  std::vector<Slice::Axis> axes;
  for (const Dim size : x->shape()) axes.push_back({0, size});
  return axes;
}

Value* slice(Builder& b, Value* x, std::vector<Slice::Axis> axes) {
  const auto is_whole = [](const Slice::Axis& axis, Dim size) {
    return axis.start == 0 && axis.count == size && axis.step == 1;
  };
  return std::ranges::equal(axes, x->shape(), is_whole) ? x : b.emit(Slice{std::move(axes)}, {x});
}

Value* narrow(Builder& b, Value* x, int64_t axis, Dim start, Dim count) {
  b.require_at_least(start, 0, "the start of a slice");
  b.require_at_least(x->dim(axis), start + count, "the size of a sliced axis");
  return slice_axis(b, x, normalize_axis(axis, x->rank()), {start, count});
}

Value* reverse(Builder& b, Value* x, int64_t axis) {
  const Dim size = x->dim(axis);
  return size == 1 ? x : slice_axis(b, x, normalize_axis(axis, x->rank()), {size - 1, size, -1});
}

Values split(Builder& b, Value* x, int64_t axis, const SymShape& sizes) {
  b.require_equal(std::accumulate(sizes.begin(), sizes.end(), Dim()), x->dim(axis), "the sum of the split sizes");
  Values parts;
  Dim start = 0;
  for (const Dim size : sizes) {
    parts.push_back(slice_axis(b, x, normalize_axis(axis, x->rank()), {start, size}));
    start = start + size;
  }
  return parts;
}

Value* concat(Builder& b, Values parts, int64_t axis) {
  check_model(!parts.empty(), "there is nothing to concatenate");
  Value* first = parts[0];
  std::erase_if(parts, [&](const Value* part) { return part->shape() == SymShape{0} || part->dim(axis) == 0; });
  if (parts.size() <= 1) return parts.empty() ? first : parts[0];
  const Concat op = {normalize_axis(axis, parts[0]->rank())};
  return b.emit(op, std::move(parts));
}

Value* stack(Builder& b, Values parts, int64_t axis) {
  for (Value*& part : parts) part = unsqueeze(b, part, axis);
  return concat(b, std::move(parts), axis);
}

Value* expand(Builder& b, Value* x, SymShape shape) {
  return shape == x->shape() ? x : b.emit(Expand{std::move(shape)}, {x});
}

Value* tile(Builder& b, Value* x, const SymShape& repeats) {
  check_model(std::ssize(repeats) == x->rank(), "expected {} repeat counts, got {}", x->rank(), repeats.size());
  SymShape single;
  SymShape repeated;
  SymShape merged;
  for (int axis = 0; axis < x->rank(); ++axis) {
    if (repeats[axis] != 1) {
      single.emplace_back(1);
      repeated.push_back(repeats[axis]);
    }
    single.push_back(x->dim(axis));
    repeated.push_back(x->dim(axis));
    merged.push_back(x->dim(axis) * repeats[axis]);
  }
  return reshape(b, expand(b, reshape(b, x, single), repeated), merged);
}

Value* pad(Builder& b, Value* x, SymShape before, SymShape after, Value* value) {
  x = crop(b, x, before, after);
  const SymShape none(x->rank(), 0);
  if (before == none && after == none) return x;
  value = value != nullptr ? reshape(b, value, {}) : scalar(b, x->dtype(), 0);
  return b.emit(Pad{std::move(before), std::move(after)}, {x, value});
}

Value* pad_border(Builder& b, Value* x, const SymShape& before, const SymShape& after, BorderMode mode) {
  SymShape front = before;
  SymShape back = after;
  x = crop(b, x, front, back);
  for (int axis = 0; axis < x->rank(); ++axis) {
    if (front[axis] != 0 || back[axis] != 0) x = pad_axis_with_border(b, x, axis, front[axis], back[axis], mode);
  }
  return x;
}

Value* gather(Builder& b, Value* x, Value* indices, int64_t axis) {
  return b.emit(Gather{normalize_axis(axis, x->rank())}, {x, indices});
}

std::vector<int> normalize_axes(std::span<const int64_t> axes, int rank) {
  std::vector<int> result;
  for (const int64_t axis : axes) result.push_back(normalize_axis(axis, rank));
  std::ranges::sort(result);
  result.erase(std::unique(result.begin(), result.end()), result.end());
  return result;
}

Value* reduce(Builder& b, Reduction kind, Value* x, std::span<const int64_t> axes, bool keep_axes) {
  if (axes.empty()) return x;
  Value* reduced = b.emit(Reduce{kind, normalize_axes(axes, x->rank())}, {x});
  return keep_axes ? reduced : squeeze(b, reduced, axes);
}

Value* matmul(Builder& b, Value* x, Value* w) {
  const bool row = x->rank() == 1;
  const bool column = w->rank() == 1;
  Value* product = b.emit(MatMul{}, {row ? unsqueeze(b, x, 0) : x, column ? unsqueeze(b, w, 1) : w});
  if (row) product = squeeze(b, product, -2);
  return column ? squeeze(b, product, -1) : product;
}

Value* non_zero(Builder& b, Value* x) {
  const Values found = b.add(NonZero{}, {x});
  return narrow(b, found[0], 0, 0, b.read_count(found[1], "non_zero"));
}

}  // namespace proa
