// Merges each tree of movement operators into one Copy, or into a reader that takes strides.

#include "ir/ops/attention.h"
#include "rewrite/rule.h"
#include "rewrite/strided_piece.h"

namespace proa {
namespace {

bool moves(const Node& node) {
  const Op& op = node.op;
  const bool is_movement = op.as<Transpose>() != nullptr || op.as<Slice>() != nullptr || op.as<Expand>() != nullptr ||
                           op.as<Concat>() != nullptr || op.as<Pad>() != nullptr;
  return is_movement && !is_packed(node.output()->dtype());
}

// Whether the users can do without the value: one reads it, or several take slices of it.
bool is_passing(const Value* value) {
  if (value->sole_user() != nullptr) return true;
  return value->output_uses == 0 &&
         std::ranges::all_of(value->users, [](const Node* user) { return user->op.as<Slice>() != nullptr; });
}

bool feeds_only_movement(const Value* value) {
  if (value->users.empty() || !is_passing(value)) return false;
  const Node& user = *value->users[0];
  return moves(user) || (user.op.as<Reshape>() != nullptr && feeds_only_movement(user.output()));
}

StridedPieces pieces_of(const Node& node, int depth);

StridedPieces pieces_of(Value* value, int depth) {
  constexpr int kDeepest = 12;
  constexpr size_t kMostPieces = 64;
  const Node* node = value->producer;
  if (node != nullptr && depth < kDeepest && is_passing(value) && (moves(*node) || node->op.as<Reshape>() != nullptr)) {
    StridedPieces pieces = pieces_of(*node, depth + 1);
    if (pieces.size() <= kMostPieces) return pieces;
  }
  return {StridedPiece::whole(value)};
}

StridedPieces pieces_of(const Node& node, int depth) {
  if (const auto* concat = node.op.as<Concat>()) {
    StridedPieces all;
    Dim start = 0;
    for (Value* part : node.inputs) {
      for (StridedPiece& piece : pieces_of(part, depth)) {
        piece.axes[concat->axis].origin = piece.axes[concat->axis].origin + start;
        all.push_back(std::move(piece));
      }
      start = start + part->dim(concat->axis);
    }
    return all;
  }
  if (auto merged = move_pieces(node, pieces_of(node.inputs[0], depth))) return std::move(*merged);
  if (node.op.as<Reshape>() != nullptr) return {StridedPiece::whole(node.output())};
  return move_pieces(node, {StridedPiece::whole(node.inputs[0])}).value();
}

bool copies_whole(const Copy::Region& region, const Value* source) {
  const SymShape unit(region.extents.size(), 1);
  return region.source_offset == 0 && region.source_strides == unit && region.target_strides == unit &&
         region.extents.size() <= 1 && product(region.extents) == source->count();
}

Value* merge_into_copy(Builder& b, Node& node) {
  // A later node will take this one in; if it cannot, it becomes a Copy, and this one's turn comes again.
  if (!moves(node) || feeds_only_movement(node.output())) return nullptr;
  Copy copy = {node.output()->shape(), {}};
  Values sources;
  std::unordered_map<const Value*, int> source_index;
  for (const StridedPiece& piece : pieces_of(node, 0)) {
    const auto [entry, is_new] = source_index.emplace(piece.source, sources.size());
    if (is_new) sources.push_back(piece.source);
    copy.regions.emplace_back(to_region(piece, copy.shape)).input = entry->second;
  }
  if (copy.regions.size() == 1 && copies_whole(copy.regions[0], sources[0])) return reshape(b, sources[0], copy.shape);
  return b.emit(std::move(copy), std::move(sources));
}

std::optional<Attention::View> as_view(const StridedPiece& piece, bool heads_first) {
  SymShape shape;
  SymShape strides;
  for (const StridedPiece::Axis& axis : piece.axes) {
    Dim stride = 0;
    for (const StridedPiece::Run& run : axis.runs) {
      if (run.extent == 1) continue;
      if (run.extent != axis.extent()) return std::nullopt;
      stride = run.stride;
    }
    shape.push_back(axis.extent());
    strides.push_back(stride);
  }
  const Dim size = shape[3];
  if (strides[3] != 1 || !size.is_known() || size == 0) return std::nullopt;
  const auto starts_a_row = [&](Dim offset) { return floor_mod(offset, size) == 0; };
  if (!starts_a_row(piece.offset) || !std::ranges::all_of(std::span(strides).first(3), starts_a_row))
    return std::nullopt;
  return Attention::View::of(std::move(shape), std::move(strides), piece.offset, heads_first);
}

// Queries, keys and values are often slices of one product.
Value* attend_in_place(Builder& b, Node& node) {
  const auto* original = node.op.as<Attention>();
  if (original == nullptr) return nullptr;
  Attention attention = *original;
  Values inputs = node.inputs;
  for (size_t index = 0; index < attention.views.size(); ++index) {
    if (attention.views[index]) continue;
    const StridedPieces pieces = pieces_of(inputs[index], 0);
    if (pieces.size() != 1 || pieces[0].source == inputs[index] || pieces[0].source->is_constant()) continue;
    attention.views[index] = as_view(pieces[0], attention.heads_first[index]);
    if (attention.views[index]) inputs[index] = pieces[0].source;
  }
  return inputs != node.inputs ? b.emit(std::move(attention), std::move(inputs)) : nullptr;
}

constexpr auto kInPlaceRules = std::to_array<Rule>({{"attend-in-place", attend_in_place}});
constexpr auto kRules = std::to_array<Rule>({{"merge-into-copy", merge_into_copy}});

}  // namespace

std::span<const Rule> in_place_rules() { return kInPlaceRules; }
std::span<const Rule> copy_rules() { return kRules; }

}  // namespace proa
