#include "rewrite/strided_piece.h"

namespace proa {
namespace {

using Run = StridedPiece::Run;
using Axis = StridedPiece::Axis;

// The one stride of an axis that a piece covers whole.
std::optional<Dim> plain_stride(const Axis& axis, Dim size) {
  if (axis.origin != 0 || axis.extent() != size || axis.runs.size() > 1) return std::nullopt;
  return axis.runs.empty() ? 0 : axis.runs[0].stride;
}

bool apply_slice(const Slice& slice, const SymShape& shape, StridedPiece& piece) {
  for (size_t index = 0; index < shape.size(); ++index) {
    const auto [start, count, step] = slice.axes[index];
    if (start == 0 && count == shape[index] && step == 1) continue;
    const auto stride = plain_stride(piece.axes[index], shape[index]);
    if (!stride) return false;
    piece.offset = piece.offset + start * *stride;
    piece.axes[index].runs = {{count, count == 1 ? 0 : *stride * step}};
  }
  return true;
}

bool apply_expand(const SymShape& to, SymShape from, StridedPiece& piece) {
  piece.axes.insert(piece.axes.begin(), to.size() - from.size(), Axis{});
  from.insert(from.begin(), to.size() - from.size(), 1);
  for (size_t index = 0; index < to.size(); ++index) {
    if (from[index] == to[index]) continue;
    const auto stride = plain_stride(piece.axes[index], from[index]);
    if (!stride) return false;
    piece.axes[index].runs = {{to[index], *stride * (1 - equal(from[index], 1))}};
  }
  return true;
}

bool apply_reshape(const SymShape& to, StridedPiece& piece) {
  std::vector<Run> runs;
  for (const Axis& axis : piece.axes) {
    for (const Run& run : axis.runs) {
      if (run.extent == 1) continue;
      if (!runs.empty() && runs.back().stride == run.stride * run.extent) {
        runs.back() = {runs.back().extent * run.extent, run.stride};
      } else {
        runs.push_back(run);
      }
    }
  }
  piece.axes.assign(to.size(), {});
  for (size_t index = to.size(); index-- > 0;) {
    std::vector<Run>& taken = piece.axes[index].runs;
    for (Dim needed = to[index]; needed != 1;) {
      if (runs.empty() || needed == 0) return false;
      Run& inner = runs.back();
      if (const auto rest = exact_div(needed, inner.extent)) {
        taken.insert(taken.begin(), inner);
        runs.pop_back();
        needed = *rest;
      } else if (const auto left = exact_div(inner.extent, needed)) {
        taken.insert(taken.begin(), {needed, inner.stride});
        inner = {*left, inner.stride * needed};
        needed = 1;
      } else {
        return false;
      }
    }
  }
  return runs.empty();
}

// The border is two slabs for each axis, which span the later axes and stay inside the earlier ones.
void apply_pad(const Pad& pad, const Node& node, StridedPieces& pieces) {
  const SymShape& inner = node.inputs[0]->shape();
  for (StridedPiece& piece : pieces) {
    for (size_t axis = 0; axis < inner.size(); ++axis)
      piece.axes[axis].origin = piece.axes[axis].origin + pad.before[axis];
  }
  StridedPiece slab = {node.inputs[1], 0, {}};
  for (const Dim size : node.output()->shape()) slab.axes.push_back({0, {{size, 0}}});
  for (size_t axis = 0; axis < inner.size(); ++axis) {
    slab.axes[axis] = {0, {{pad.before[axis], 0}}};
    if (pad.before[axis] != 0) pieces.push_back(slab);
    slab.axes[axis] = {pad.before[axis] + inner[axis], {{pad.after[axis], 0}}};
    if (pad.after[axis] != 0) pieces.push_back(slab);
    slab.axes[axis] = {pad.before[axis], {{inner[axis], 0}}};
  }
}

bool apply(const Node& node, StridedPiece& piece) {
  const SymShape& from = node.inputs[0]->shape();
  if (const auto* slice = node.op.as<Slice>()) return apply_slice(*slice, from, piece);
  if (node.op.as<Expand>() != nullptr) return apply_expand(node.output()->shape(), from, piece);
  if (node.op.as<Reshape>() != nullptr) return apply_reshape(node.output()->shape(), piece);
  std::vector<Axis> axes;
  for (const int axis : node.op.as<Transpose>()->permutation) axes.push_back(std::move(piece.axes[axis]));
  piece.axes = std::move(axes);
  return true;
}

size_t run_count(const StridedPiece& piece) {
  size_t count = 0;
  for (const Axis& axis : piece.axes) count += std::max<size_t>(axis.runs.size(), 1);
  return count;
}

}  // namespace

Dim StridedPiece::Axis::extent() const {
  Dim result = 1;
  for (const Run& run : runs) result = result * run.extent;
  return result;
}

StridedPiece StridedPiece::whole(Value* value) {
  StridedPiece piece = {value, 0, {}};
  const SymShape strides = dense_strides(value->shape());
  for (int axis = 0; axis < value->rank(); ++axis) piece.axes.push_back({0, {{value->dim(axis), strides[axis]}}});
  return piece;
}

std::optional<StridedPieces> move_pieces(const Node& node, StridedPieces pieces) {
  if (const auto* pad = node.op.as<Pad>()) {
    apply_pad(*pad, node, pieces);
    return pieces;
  }
  if (node.op.as<Reshape>() != nullptr && pieces.size() > 1) return std::nullopt;
  for (StridedPiece& piece : pieces) {
    if (!apply(node, piece) || run_count(piece) > kMaxRank) return std::nullopt;
  }
  return pieces;
}

Copy::Region to_region(const StridedPiece& piece, const SymShape& target_shape) {
  Copy::Region region = {0, {}, piece.offset, {}, 0, {}};
  const SymShape target_strides = dense_strides(target_shape);
  for (size_t index = 0; index < piece.axes.size(); ++index) {
    const Axis& axis = piece.axes[index];
    region.target_offset = region.target_offset + axis.origin * target_strides[index];
    for (auto run = axis.runs.begin(); run != axis.runs.end(); ++run) {
      if (run->extent == 1) continue;
      const Dim target_stride = target_strides[index] * Axis{0, {run + 1, axis.runs.end()}}.extent();
      const bool continues = !region.extents.empty() && region.source_strides.back() == run->stride * run->extent &&
                             region.target_strides.back() == target_stride * run->extent;
      if (continues) {
        region.extents.back() = region.extents.back() * run->extent;
        region.source_strides.back() = run->stride;
        region.target_strides.back() = target_stride;
      } else {
        region.extents.push_back(run->extent);
        region.source_strides.push_back(run->stride);
        region.target_strides.push_back(target_stride);
      }
    }
  }
  return region;
}

}  // namespace proa
