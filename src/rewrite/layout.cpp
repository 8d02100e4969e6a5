// Moves transposes toward the outputs until they meet and cancel. This is what turns a channels-first network, whose
// importer wraps each convolution in two transposes, into one that is channels-last throughout.

#include "ir/ops/normalize.h"
#include "ir/ops/resize.h"
#include "rewrite/rule.h"

namespace proa {
namespace {

// Whether the elements keep their order, so that it is only a reshape.
bool keeps_order(const SymShape& shape, const Permutation& permutation) {
  int last = -1;
  for (const int axis : permutation) {
    if (shape[axis] == 1) continue;
    if (axis < last) return false;
    last = axis;
  }
  return true;
}

// Carries one transpose from a node's inputs to its output.
class Sinking {
 public:
  Sinking(Builder& b, const Transpose& transpose) : b_(b), forward_(transpose.permutation), back_(inverse(forward_)) {}

  bool is_free(const Value* operand) const {
    if (operand == nullptr || operand->is_constant() || is_transposed(operand)) return true;
    SymShape shape = operand->shape();
    shape.insert(shape.begin(), forward_.size() - shape.size(), 1);
    return keeps_order(shape, back_);
  }

  Value* operand(Value* value) const {
    if (value == nullptr || value->rank() == 0) return value;
    if (is_transposed(value)) return value->producer->inputs[0];
    value = with_rank(b_, value, static_cast<int>(forward_.size()));
    return keeps_order(value->shape(), back_) ? reshape(b_, value, by_axis(value->shape()))
                                              : transpose(b_, value, back_);
  }

  Values operands(const Values& values) const {
    Values moved;
    for (Value* value : values) moved.push_back(operand(value));
    return moved;
  }

  int axis(int outer) const { return forward_[outer]; }

  std::vector<int> axes(std::vector<int> outer) const {
    for (int& each : outer) each = axis(each);
    std::ranges::sort(outer);
    return outer;
  }

  template <class T>
  std::vector<T> by_axis(const std::vector<T>& outer) const {
    std::vector<T> inner;
    for (const int each : back_) inner.push_back(outer[each]);
    return inner;
  }

  // The same for a tensor whose last axis runs over the axes.
  Value* by_axis(Value* table) const {
    if (table == nullptr) return nullptr;
    return gather(b_, table, int_vector(b_, std::vector<int64_t>(back_.begin(), back_.end())), -1);
  }

  Value* emit(Op op, Values inputs) const { return transpose(b_, b_.emit(std::move(op), std::move(inputs)), forward_); }

 private:
  bool is_transposed(const Value* value) const {
    const auto* transpose = value->made_by<Transpose>();
    return transpose != nullptr && transpose->permutation == forward_;
  }

  Builder& b_;
  Permutation forward_;
  Permutation back_;
};

// The operator for the untransposed tensors, where all its inputs are laid out alike.
std::optional<Op> untransposed(const Op& op, const Sinking& sinking) {
  if (op.as<Map>() != nullptr) return op;
  if (const auto* concat = op.as<Concat>()) return Concat{sinking.axis(concat->axis)};
  if (const auto* slice = op.as<Slice>()) return Slice{sinking.by_axis(slice->axes)};
  if (const auto* pad = op.as<Pad>()) return Pad{sinking.by_axis(pad->before), sinking.by_axis(pad->after)};
  if (const auto* reduce = op.as<Reduce>()) return Reduce{reduce->kind, sinking.axes(reduce->axes)};
  if (const auto* best = op.as<ArgReduce>())
    return ArgReduce{best->kind, sinking.axis(best->axis), best->last_of_equals};
  if (const auto* softmax = op.as<Softmax>()) return Softmax{sinking.axis(softmax->axis), softmax->log};
  if (const auto* norm = op.as<Norm>()) return Norm{sinking.axes(norm->axes), norm->epsilon, norm->centered};
  return std::nullopt;
}

// Softmax and Norm are at their fastest on trailing axes, and whoever put them there knew that.
bool leaves_last_axis(const Op& before, const Op& after, int last) {
  if (const auto* softmax = before.as<Softmax>()) return softmax->axis == last && after.as<Softmax>()->axis != last;
  const auto* norm = before.as<Norm>();
  return norm != nullptr && norm->axes == std::vector{last} && after.as<Norm>()->axes != norm->axes;
}

Value* sink_transpose(Builder& b, Node& node) {
  const int rank = node.output()->rank();
  for (const Value* input : node.inputs) {
    const auto* transpose = input != nullptr && input->rank() == rank ? input->made_by<Transpose>() : nullptr;
    if (transpose == nullptr) continue;
    const Sinking sinking(b, *transpose);
    std::optional<Op> op = untransposed(node.op, sinking);
    if (!op || leaves_last_axis(node.op, *op, rank - 1)) return nullptr;
    const bool all_free = std::ranges::all_of(node.inputs, [&](const Value* each) { return sinking.is_free(each); });
    if (all_free) return sinking.emit(std::move(*op), sinking.operands(node.inputs));
  }
  return nullptr;
}

Value* sink_transpose_through_resize(Builder& b, Node& node) {
  const auto* outer = node.op.as<Resize>();
  const auto* transpose = outer != nullptr ? node.inputs[0]->made_by<Transpose>() : nullptr;
  if (transpose == nullptr) return nullptr;
  const Sinking sinking(b, *transpose);
  Resize resize = *outer;
  resize.shape = sinking.by_axis(resize.shape);
  return sinking.emit(std::move(resize), {sinking.operand(node.inputs[0]), sinking.by_axis(node.input(1)),
                                          sinking.by_axis(node.input(2))});
}

Value* merge_transposes(Builder& b, Node& node) {
  const auto* second = node.op.as<Transpose>();
  const auto* first = second != nullptr ? node.inputs[0]->made_by<Transpose>() : nullptr;
  if (first == nullptr) return nullptr;
  Permutation both = second->permutation;
  for (int& axis : both) axis = first->permutation[axis];
  return transpose(b, node.inputs[0]->producer->inputs[0], std::move(both));
}

// Brings two transposes together where the reshape between them only joins axes that the first leaves side by side, as
// when an image's pixels become tokens.
Value* transpose_after_flattening(Builder& b, Node& node) {
  const auto* second = node.op.as<Transpose>();
  if (second == nullptr || node.inputs[0]->made_by<Reshape>() == nullptr) return nullptr;
  const Value* whole = node.inputs[0]->producer->inputs[0];
  const auto* first = whole->made_by<Transpose>();
  if (first == nullptr || whole->rank() <= node.output()->rank()) return nullptr;
  struct Joined {
    int source_axis;
    int axis;
    Dim size;
  };
  std::vector<Joined> joined;
  int next = 0;
  for (const Dim size : node.inputs[0]->shape()) {
    if (next == whole->rank()) return nullptr;
    joined.push_back({first->permutation[next], static_cast<int>(joined.size()), size});
    for (Dim taken = whole->dim(next++); taken != size; taken = taken * whole->dim(next++)) {
      if (next == whole->rank() || first->permutation[next] != first->permutation[next - 1] + 1) return nullptr;
    }
  }
  if (next < whole->rank()) return nullptr;
  std::ranges::sort(joined, {}, &Joined::source_axis);
  SymShape shape;
  Permutation back;
  for (const Joined& each : joined) {
    shape.push_back(each.size);
    back.push_back(each.axis);
  }
  return transpose(b, transpose(b, reshape(b, whole->producer->inputs[0], shape), inverse(back)), second->permutation);
}

Value* share_transpose(Builder& b, Node& node) {
  const auto* transpose = node.op.as<Transpose>();
  if (transpose == nullptr) return nullptr;
  const Value* x = node.inputs[0];
  for (Node* twin : x->users) {
    const auto* other = twin->op.as<Transpose>();
    if (twin->id >= node.id || other == nullptr || other->permutation != transpose->permutation) continue;
    // The twin may come later than this node's users, but it can run as soon as its input is there.
    std::list<Node>& nodes = b.graph().nodes;
    nodes.splice(x->producer != nullptr ? std::next(x->producer->position) : nodes.begin(), nodes, twin->position);
    return twin->output();
  }
  return nullptr;
}

constexpr auto kRules = std::to_array<Rule>({
    {"merge-transposes", merge_transposes},
    {"transpose-after-flattening", transpose_after_flattening},
    {"share-transpose", share_transpose},
    {"sink-transpose", sink_transpose},
    {"sink-transpose-through-resize", sink_transpose_through_resize},
});

}  // namespace

std::span<const Rule> layout_rules() { return kRules; }

}  // namespace proa
