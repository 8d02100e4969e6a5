#include "import/tflite/constant.h"

#include "core/text.h"

namespace proa::tflite {
namespace {

Tensor implied_zeros(DType dtype, const Shape& shape, LoadBudget& budget) {
  budget.add_implied(byte_size(dtype, shape.count()));
  return Tensor::zeros(dtype, shape);
}

// A sparse tensor is a tree with one level for each axis, and for each axis of its blocks. A level either has all of
// its children, or lists them in compressed rows.
class SparseTree {
 public:
  SparseTree(const FlatTable& sparsity, const Shape& shape) {
    enum : uint8_t { kOrder, kBlockedAxes, kLevels };
    const auto order = sparsity.vector<int32_t>(kOrder);
    const auto blocked = sparsity.vector<int32_t>(kBlockedAxes);
    const std::vector<FlatTable> levels = sparsity.tables(kLevels);
    const auto rank = static_cast<size_t>(shape.rank());
    check_model(blocked.size() <= rank && order.size() == rank + blocked.size() && levels.size() == order.size(),
                "a sparse tensor's levels do not match its axes");
    Shape sizes = shape;
    Shape strides = dense_strides(shape);
    levels_.resize(levels.size());
    // Inner levels first: the size of a block decides how many blocks its axis has.
    for (size_t depth = levels.size(); depth-- > 0;) {
      const auto index = static_cast<size_t>(order[depth]);
      const bool in_block = depth >= rank;
      check_model(index < order.size() && (index >= rank) == in_block, "a sparse tensor has a bad order of axes");
      const int axis = in_block ? blocked[index - rank] : static_cast<int>(index);
      check_model(axis >= 0 && axis < shape.rank(), "a sparse tensor has blocks along the missing axis {}", axis);
      const int64_t size = in_block ? levels[depth].get<int32_t>(kDenseSize) : sizes[axis];
      check_model(size > 0 && sizes[axis] % size == 0, "a sparse tensor's blocks do not divide its shape");
      levels_[depth] = {size, strides[axis], levels[depth].get<bool>(kIsSparse),
                        read_indices(levels[depth], kSegmentsKind), read_indices(levels[depth], kIndicesKind)};
      sizes[axis] /= size;
      strides[axis] *= size;
    }
  }

  // Calls place(stored index, dense index) for each stored element.
  template <class Place>
  void visit(const Place& place, size_t depth = 0, int64_t node = 0, int64_t offset = 0) const {
    if (depth == levels_.size()) return place(node, offset);
    const Level& level = levels_[depth];
    if (!level.is_sparse) {
      for (int64_t i = 0; i < level.size; ++i)
        visit(place, depth + 1, node * level.size + i, offset + i * level.stride);
      return;
    }
    check_model(node + 1 < std::ssize(level.segments), "a sparse tensor has too few rows");
    const int64_t first = level.segments[node];
    const int64_t last = level.segments[node + 1];
    check_model(first >= 0 && last <= std::ssize(level.indices) && last - first <= level.size,
                "a sparse tensor has a row out of range");
    for (int64_t child = first; child < last; ++child) {
      const int64_t index = level.indices[child];
      check_model(index >= 0 && index < level.size, "a sparse tensor has index {} on an axis of {}", index, level.size);
      visit(place, depth + 1, child, offset + index * level.stride);
    }
  }

 private:
  enum : uint8_t { kIsSparse, kDenseSize, kSegmentsKind, kIndicesKind = 4 };
  struct Level {
    int64_t size = 0;
    int64_t stride = 0;
    bool is_sparse = false;
    std::vector<int32_t> segments;
    std::vector<int32_t> indices;
  };

  static std::vector<int32_t> read_indices(const FlatTable& level, int kind_field) {
    const FlatTable holder = level.table(kind_field + 1);
    switch (level.get<uint8_t>(kind_field)) {
      case 1: return holder.vector<int32_t>(0).copy();
      case 2: return holder.vector<uint16_t>(0).copy<int32_t>();
      case 3: return holder.vector<uint8_t>(0).copy<int32_t>();
      default: return {};
    }
  }

  std::vector<Level> levels_;
};

Tensor densify(const FileTensor& tensor, const Shape& shape, LoadBudget& budget) {
  const DType dtype = tensor.type.dtype;
  if (tensor.type.form != ElementType::Form::plain || is_packed(dtype) || dtype == DType::boolean) {
    fail(Status::unsupported, "tensor {} is sparse, which is not supported for {}", quote(tensor.name),
         tensor.type.name);
  }
  Tensor dense = implied_zeros(dtype, shape, budget);
  if (shape.count() == 0) return dense;
  const size_t size = byte_size(dtype, 1);
  SparseTree(tensor.sparsity, shape).visit([&](int64_t stored, int64_t offset) {
    std::memcpy(dense.bytes() + offset * size, checked_range(tensor.data, stored * size, size).data(), size);
  });
  return dense;
}

Tensor unpack_two_bits(Bytes data, const Shape& shape) {
  Tensor wide(DType::i8, shape);
  const std::span<int8_t> elements = wide.elements<int8_t>();
  for (size_t i = 0; i < elements.size(); ++i) {
    elements[i] = static_cast<int8_t>(((std::to_integer<int>(data[i / 4] >> (i % 4 * 2)) & 3) ^ 2) - 2);
  }
  return wide;
}

}  // namespace

Tensor read_constant(const FileTensor& tensor, LoadBudget& budget) {
  Shape shape = tensor.declared_shape();
  if (tensor.sparsity) return densify(tensor, shape, budget);
  if (tensor.is_complex()) shape.push_back(2);
  const DType dtype = tensor.type.dtype;
  const bool has_two_bits = tensor.type.form == ElementType::Form::two_bit;
  const size_t needed = has_two_bits ? (byte_size(dtype, shape.count()) + 3) / 4 : byte_size(dtype, shape.count());
  if (tensor.data.size() < needed) {
    fail(Status::invalid_model, "tensor {} is {}{}, which takes {} bytes, but the file holds {}", quote(tensor.name),
         tensor.type.name, to_string(tensor.declared_shape()), needed, tensor.data.size());
  }
  if (needed == 0) return {dtype, shape};
  if (has_two_bits) return unpack_two_bits(tensor.data, shape);
  const Tensor stored = Tensor::borrow(dtype, shape, tensor.data.data());
  return dtype == DType::boolean ? Tensor::of(dtype, shape, stored.to_ints()) : stored;
}

Tensor initial_value(const FileTensor& tensor, LoadBudget& budget) {
  if (!tensor.data.empty()) return read_constant(tensor, budget).owned();
  Tensor initial = implied_zeros(tensor.type.dtype, tensor.declared_shape(), budget);
  if (initial.dtype() == DType::i8) std::memset(initial.bytes(), tensor.zero_point(), initial.byte_size());
  return initial;
}

}  // namespace proa::tflite
