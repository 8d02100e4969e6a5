// Brings convolutions and pools into the forms that kernels are tuned for.

#include "ir/ops/conv.h"
#include "ir/ops/movement.h"
#include "ir/ops/pool.h"
#include "rewrite/rule.h"

namespace proa {
namespace {

// Each slice of a volume [batch, depth, height, width, channels] becomes an image.
Value* as_images(Builder& b, Value* x) {
  return reshape(b, x, {x->dim(0) * x->dim(1), x->dim(2), x->dim(3), x->dim(4)});
}

// The taps along the depth become more channels of one convolution over images.
Value* flatten_convolution(Builder& b, Node& node) {
  constexpr int64_t kMostTaps = 8;
  const auto* conv = node.op.as<Conv>();
  if (conv == nullptr || conv->window.size() != 3 || conv->window[0].size > kMostTaps ||
      node.output()->dtype() != DType::f32 || !node.inputs[kWeights]->is_constant())
    return nullptr;
  const WindowAxis& deep = conv->window[0];
  Value* weights = transpose(b, node.inputs[kWeights], conv->filter.axes(5));
  const Dim channels = weights->dim(4);
  Value* x = pad(b, node.inputs[kData], {0, deep.before, 0, 0, 0}, {0, deep.after, 0, 0, 0});
  x = reshape(b, x, {x->dim(0), x->dim(1), x->dim(2), x->dim(3), conv->groups, channels});
  Values taps;
  for (int64_t tap = 0; tap < deep.size; ++tap) {
    std::vector<Slice::Axis> axes = whole_axes(x);
    axes[1] = {tap * deep.dilation, node.output()->dim(1), deep.stride};
    taps.push_back(slice(b, x, axes));
  }
  const Dim merged = channels * deep.size;
  x = reshape(b, concat(b, taps, 5), {x->dim(0), node.output()->dim(1), x->dim(2), x->dim(3), merged * conv->groups});
  weights = reshape(b, move_axis(b, weights, 1, 3), {weights->dim(0), weights->dim(2), weights->dim(3), merged});
  return b.emit(Conv{{conv->window[1], conv->window[2]}, conv->groups, {0, -1}},
                {as_images(b, x), weights, node.input(kBias)});
}

// Over images first, and then along the depth.
Value* flatten_pool(Builder& b, Node& node) {
  const auto* pool = node.op.as<Pool>();
  if (pool == nullptr || pool->window.size() != 3 || node.output()->dtype() != DType::f32) return nullptr;
  const Value* x = node.inputs[0];
  Pool flat = *pool;
  flat.window = {pool->window[1], pool->window[2]};
  Value* y = b.emit(flat, {as_images(b, node.inputs[0])});
  flat.window = {pool->window[0], {}};
  return b.emit(flat, {reshape(b, y, {x->dim(0), x->dim(1), y->dim(1) * y->dim(2), y->dim(3)})});
}

bool only_moves(const Node& node) {
  return node.op.as<Reshape>() != nullptr || node.op.as<Transpose>() != nullptr || node.op.as<Slice>() != nullptr;
}

// An activation goes before any movement that parts it from a convolution, whose kernel then applies it.
Value* hoist_activation(Builder& b, Node& node) {
  constexpr int kFurthest = 6;
  if (node.op.as<Map>() == nullptr || node.inputs.size() != 1 || node.inputs[0]->type != node.output()->type)
    return nullptr;
  const Value* source = node.inputs[0];
  for (int moves = 0; moves <= kFurthest && source->producer != nullptr && source->sole_user() != nullptr; ++moves) {
    const Node& mover = *node.inputs[0]->producer;
    if (moves > 0 && source->made_by<Conv>() != nullptr) return b.emit(mover.op, {b.emit(node.op, {mover.inputs[0]})});
    if (!only_moves(*source->producer)) break;
    source = source->producer->inputs[0];
  }
  return nullptr;
}

// A pointwise convolution of two tensors side by side is the sum of two, and nothing has to be copied.
Value* split_over_concat(Builder& b, Node& node) {
  const auto* conv = node.op.as<Conv>();
  const Value* x = conv != nullptr ? node.inputs[kData] : nullptr;
  const auto* joined = x != nullptr && x->sole_user() != nullptr ? x->made_by<Concat>() : nullptr;
  if (joined == nullptr || joined->axis != x->rank() - 1 || x->producer->inputs.size() != 2) return nullptr;
  Value* weights = node.inputs[kWeights];
  const Values& parts = x->producer->inputs;
  const auto is_wide = [](const Value* part) { return part->dim(-1).is_known() && part->dim(-1).value() >= 16; };
  const auto is_single = [](const WindowAxis& axis) { return axis.size == 1 && axis.stride == 1; };
  if (conv->groups != 1 || x->dtype() != DType::f32 || !weights->is_constant() ||
      !std::ranges::all_of(parts, is_wide) || !std::ranges::all_of(conv->window, is_single) ||
      less(x->dim(-1), node.output()->dim(-1)) != 0)
    return nullptr;
  const Values halves = split(b, weights, conv->filter.input_axis, {parts[0]->dim(-1), parts[1]->dim(-1)});
  Value* first = b.emit(*conv, {parts[0], halves[0], node.input(kBias)});
  return map(b, MapOp::add, {first, b.emit(*conv, {parts[1], halves[1]})});
}

// A device reads pixels of four channels whole. The fourth costs nothing where the image is transposed anyway.
Value* pad_channels(Builder& b, Node& node) {
  const auto* conv = node.op.as<Conv>();
  if (conv == nullptr || conv->groups != 1 || node.output()->dtype() != DType::f32) return nullptr;
  Values inputs = node.inputs;
  if (inputs[kData]->dim(-1) != 3 || inputs[kData]->made_by<Transpose>() == nullptr ||
      inputs[kData]->sole_user() == nullptr || !inputs[kWeights]->is_constant())
    return nullptr;
  // Windows that tile the image are long runs already.
  if (conv->window.back().size == conv->window.back().stride) return nullptr;
  for (const auto& [input, axis] : {std::pair(kData, -1), std::pair(kWeights, conv->filter.input_axis)}) {
    const SymShape none(inputs[input]->rank(), 0);
    SymShape after = none;
    after[normalize_axis(axis, inputs[input]->rank())] = 1;
    inputs[input] = pad(b, inputs[input], none, after);
  }
  return b.emit(node.op, std::move(inputs));
}

constexpr auto kDeviceRules = std::to_array<Rule>({{"pad-channels", pad_channels}});
constexpr auto kRules = std::to_array<Rule>({
    {"flatten-convolution", flatten_convolution},
    {"flatten-pool", flatten_pool},
    {"hoist-activation", hoist_activation},
    {"split-over-concat", split_over_concat},
});

}  // namespace

std::span<const Rule> device_rules() { return kDeviceRules; }
std::span<const Rule> window_rules() { return kRules; }

}  // namespace proa
