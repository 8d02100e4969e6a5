#include "import/onnx/tensors.h"

#include "import/onnx/external_data.h"
#include "import/onnx/wire.h"

namespace proa::onnx {
namespace {

struct TensorFields {
  std::vector<int64_t> dims;
  int64_t type = 0;
  bool is_external = false;
  std::vector<Property> external;
  std::optional<std::string_view> raw;
  std::string_view packed_floats;  // the first run, which is nearly always the only one
  std::vector<float> floats;
  std::vector<double> doubles;
  std::vector<int64_t> integers;
};

void read_floats(const Fields& field, TensorFields& tensor) {
  if (field.is_packed() && tensor.packed_floats.empty() && tensor.floats.empty()) {
    tensor.packed_floats = field.bytes();
  } else {
    field.append_to(tensor.floats);
  }
}

TensorFields parse_tensor(std::string_view message) {
  TensorFields tensor;
  for (Fields field(message); field.next();) {
    switch (field.number()) {
      case 1: field.append_to(tensor.dims); break;
      case 2: tensor.type = field.integer(); break;
      case 4: read_floats(field, tensor); break;
      case 5:
      case 7:
      case 11: field.append_to(tensor.integers); break;
      case 9: tensor.raw = field.bytes(); break;
      case 10: field.append_to(tensor.doubles); break;
      case 13: tensor.external.push_back(parse_property(field.bytes())); break;
      case 14: tensor.is_external = field.integer() == 1; break;
      default: break;
    }
  }
  return tensor;
}

Shape checked_shape(std::span<const int64_t> dims) {
  const Shape shape(dims);
  for (const int64_t dim : dims) {
    check_model(dim >= 0 && dim <= SizeTable::kLargestSize, "a tensor has the impossible size {}", dim);
  }
  return shape;
}

void check_size(DType dtype, const Shape& shape, size_t bytes) {
  if (bytes == byte_size(dtype, shape.count())) return;
  fail(Status::invalid_model, "expected {} bytes for {}{}, got {}", byte_size(dtype, shape.count()), dtype_name(dtype),
       to_string(shape), bytes);
}

Tensor from_floats(const TensorFields& fields, const Shape& shape) {
  const std::string_view first = fields.packed_floats;
  check_size(DType::f32, shape, first.size() + fields.floats.size() * sizeof(float));
  if (fields.floats.empty()) return Tensor::borrow(DType::f32, shape, first.data());
  Tensor tensor(DType::f32, shape);
  std::byte* rest = std::ranges::copy(std::as_bytes(std::span(first)), tensor.bytes()).out;
  std::ranges::copy(std::as_bytes(std::span(fields.floats)), rest);
  return tensor;
}

// Each number holds one element, the bits of a 16-bit float, or two 4-bit elements.
Tensor from_integers(std::span<const int64_t> values, DType dtype, const Shape& shape) {
  const DType unit = is_packed(dtype) ? DType::u8 : is_float(dtype) ? DType::u16 : dtype;
  check_size(dtype, shape, byte_size(unit, std::ssize(values)));
  return Tensor::of(unit, {std::ssize(values)}, values).reinterpreted(dtype, shape);
}

Tensor decode_dense(std::string_view message, ExternalData* external) {
  const TensorFields fields = parse_tensor(message);
  const DType dtype = element_type(fields.type);
  const Shape shape = checked_shape(fields.dims);
  if (shape.count() == 0) return {dtype, shape};
  if (!fields.is_external && !fields.raw) {
    if (dtype == DType::f32) return from_floats(fields, shape);
    if (dtype != DType::f64) return from_integers(fields.integers, dtype, shape);
    check_size(dtype, shape, fields.doubles.size() * sizeof(double));
    return Tensor::of(dtype, shape, fields.doubles);
  }
  const void* data = nullptr;
  if (fields.is_external) {
    if (external == nullptr) fail(Status::unsupported, "a lone tensor cannot have external data");
    data = external->find(fields.external, byte_size(dtype, shape.count()));
  } else {
    check_size(dtype, shape, fields.raw->size());
    data = fields.raw->data();
  }
  const Tensor tensor = Tensor::borrow(dtype, shape, data);
  // Kernels rely on a bool being 0 or 1.
  return dtype == DType::boolean ? Tensor::of(dtype, shape, tensor.to_ints()) : tensor;
}

// Sparse indices are either flat, or one row of coordinates for each value.
int64_t flat_index(std::span<const int64_t> coordinates, const Shape& shape) {
  const Shape bounds = coordinates.size() == 1 ? Shape{shape.count()} : shape;
  int64_t index = 0;
  for (int axis = 0; axis < bounds.rank(); ++axis) {
    check_model(coordinates[axis] >= 0 && coordinates[axis] < bounds[axis], "a sparse index is out of range");
    index = index * bounds[axis] + coordinates[axis];
  }
  return index;
}

Tensor decode_sparse(std::string_view message, ExternalData* external) {
  Tensor values;
  std::vector<int64_t> indices;
  std::vector<int64_t> dims;
  for (Fields field(message); field.next();) {
    if (field.number() == 1) values = decode_dense(field.bytes(), external);
    if (field.number() == 2) indices = decode_dense(field.bytes(), external).to_ints();
    if (field.number() == 3) field.append_to(dims);
  }
  check_model(values && !is_packed(values.dtype()) && !dims.empty(), "a sparse tensor lacks its values or its shape");
  const Shape shape = checked_shape(dims);
  if (external != nullptr) external->budget().add_implied(byte_size(values.dtype(), shape.count()));
  const auto count = static_cast<size_t>(values.count());
  const size_t width = indices.size() == count ? 1 : dims.size();
  check_model(indices.size() == count * width, "a sparse tensor has {} values and {} indices", count, indices.size());
  Tensor dense = Tensor::zeros(values.dtype(), shape);
  const size_t size = byte_size(values.dtype(), 1);
  for (size_t i = 0; i < count; ++i) {
    const int64_t index = flat_index(std::span(indices).subspan(i * width, width), shape);
    std::memcpy(dense.bytes() + index * size, values.bytes() + i * size, size);
  }
  return dense;
}

std::string_view missing_type_name(int64_t code) {
  if (code == 8) return "string";
  if (code == 14 || code == 15) return "complex";
  if ((code >= 17 && code <= 20) || code == 24) return "float8";
  if (code == 23) return "float4";
  if (code == 25 || code == 26) return "2-bit";
  if (code == 27 || code == 28) return "float6";
  fail(Status::invalid_model, "{} is not an ONNX element type", code);
}

}  // namespace

DType element_type(int64_t code) {
  switch (code) {
    case 1: return DType::f32;
    case 2: return DType::u8;
    case 3: return DType::i8;
    case 4: return DType::u16;
    case 5: return DType::i16;
    case 6: return DType::i32;
    case 7: return DType::i64;
    case 9: return DType::boolean;
    case 10: return DType::f16;
    case 11: return DType::f64;
    case 12: return DType::u32;
    case 13: return DType::u64;
    case 16: return DType::bf16;
    case 21: return DType::u4;
    case 22: return DType::i4;
    default: fail(Status::unsupported, "{} tensors are not supported", missing_type_name(code));
  }
}

Tensor decode_tensor(const StoredTensor& stored, ExternalData* external) {
  return stored.is_sparse ? decode_sparse(stored.message, external) : decode_dense(stored.message, external);
}

}  // namespace proa::onnx
