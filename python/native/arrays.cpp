#include "arrays.h"

#define NPY_NO_DEPRECATED_API NPY_1_23_API_VERSION
#include <numpy/arrayobject.h>

#include <array>
#include <string>

namespace proa::python {
namespace {

static_assert(std::is_same_v<npy_intp, int64_t>, "shapes are shared with NumPy as they are");

constexpr int from_ml_dtypes = -1;
// Indexed by proa_dtype.
constexpr std::array<int, PROA_UINT4 + 1> type_numbers = {
    NPY_VOID,   NPY_FLOAT32, NPY_FLOAT16, from_ml_dtypes, NPY_FLOAT64, NPY_INT8, NPY_UINT8,      NPY_INT16,
    NPY_UINT16, NPY_INT32,   NPY_UINT32,  NPY_INT64,      NPY_UINT64,  NPY_BOOL, from_ml_dtypes, from_ml_dtypes};

PyArrayObject* as_array(nb::handle array) { return reinterpret_cast<PyArrayObject*>(array.ptr()); }

nb::object checked(void* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(static_cast<PyObject*>(result));
}

// NumPy's functions take over this reference.
PyArray_Descr* new_descr(proa_dtype dtype) {
  return reinterpret_cast<PyArray_Descr*>(numpy_dtype(dtype).release().ptr());
}

bool is_packed(proa_dtype dtype) { return dtype == PROA_INT4 || dtype == PROA_UINT4; }

std::string dtype_name(nb::handle array) { return nb::str(array.attr("dtype").attr("name")).c_str(); }

bool has_dtype(nb::handle array, proa_dtype dtype) {
  return PyArray_TYPE(as_array(array)) == type_numbers.at(dtype) || dtype_name(array) == proa_dtype_name(dtype);
}

[[noreturn]] void refuse(const char* role, const proa_port& port, const std::string& problem) {
  throw Error(PROA_INVALID_ARGUMENT, std::string(role) + " \"" + port.name + "\": " + problem);
}

void check_dtype(nb::handle array, const char* role, const proa_port& port) {
  if (has_dtype(array, port.dtype)) return;
  refuse(role, port, std::string("expected ") + proa_dtype_name(port.dtype) + ", got " + dtype_name(array));
}

Borrowed borrow(nb::object array, proa_dtype dtype) {
  PyArrayObject* fields = as_array(array);
  const size_t rank = PyArray_NDIM(fields);
  return {view(PyArray_DATA(fields), PyArray_NBYTES(fields), dtype, {PyArray_DIMS(fields), rank}), std::move(array)};
}

nb::object new_array(const proa_tensor& like, void* data) {
  return checked(PyArray_NewFromDescr(&PyArray_Type, new_descr(like.dtype), like.rank, like.shape, nullptr, data,
                                      data != nullptr ? NPY_ARRAY_CARRAY : 0, nullptr));
}

nb::object array_over(const proa_tensor& tensor, nb::object owner) {
  nb::object array = new_array(tensor, tensor.data);
  if (PyArray_SetBaseObject(as_array(array), owner.release().ptr()) < 0) throw nb::python_error();
  return array;
}

bool is_plain_python(nb::handle value) {
  PyObject* object = value.ptr();
  return PyList_Check(object) || PyTuple_Check(object) || PyLong_Check(object) || PyFloat_CheckExact(object);
}

nb::object through_dlpack(nb::handle value) {
  const bool needs_it = !PyArray_Check(value.ptr()) && nb::hasattr(value, "__dlpack__");
  return needs_it ? nb::module_::import_("numpy").attr("from_dlpack")(value) : nb::borrow(value);
}

nb::object to_array(nb::handle value, const proa_port& port) {
  if (PyArray_Check(value.ptr())) return nb::borrow(value);
  try {
    nb::object array =
        checked(PyArray_FROM_O((nb::hasattr(value, "__array__") ? nb::borrow(value) : through_dlpack(value)).ptr()));
    const int given = PyArray_TYPE(as_array(array));
    const bool wants_floats = port.dtype <= PROA_FLOAT64;
    const bool fits = PyTypeNum_ISINTEGER(given) ? port.dtype != PROA_BOOL : PyTypeNum_ISFLOAT(given) && wants_floats;
    if (!fits || !is_plain_python(value)) return array;
    // Going through Python numbers makes NumPy refuse integers that are out of range.
    return checked(PyArray_FromAny(array.attr("tolist")().ptr(), new_descr(port.dtype), 0, 0, 0, nullptr));
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) throw;
    refuse("input", port, std::string("expected an array; ") + nb::str(error.value()).c_str());
  }
}

// NumPy gives each 4-bit value a byte.
Borrowed pack(const Borrowed& wide) {
  npy_intp bytes = npy_intp(wide.tensor.bytes + 1) / 2;
  Borrowed packed = borrow(checked(PyArray_ZEROS(1, &bytes, NPY_UINT8, 0)), PROA_UINT8);
  const auto* from = static_cast<const uint8_t*>(wide.tensor.data);
  auto* to = static_cast<uint8_t*>(packed.tensor.data);
  for (size_t i = 0; i < wide.tensor.bytes; ++i) to[i / 2] |= (from[i] & 15) << (i % 2 * 4);
  packed.tensor = view(to, bytes, wide.tensor.dtype, shape_of(wide.tensor));
  return packed;
}

nb::object unpack(const proa_tensor& packed) {
  nb::object array = new_array(packed, nullptr);
  const auto* from = static_cast<const uint8_t*>(packed.data);
  auto* to = static_cast<uint8_t*>(PyArray_DATA(as_array(array)));
  for (size_t i = 0, count = element_count(packed); i < count; ++i) to[i] = (from[i / 2] >> (i % 2 * 4)) & 15;
  return array;
}

}  // namespace

void import_numpy() {
  if (_import_array() < 0) throw nb::python_error();
}

bool is_numpy_array(nb::handle value) { return PyArray_Check(value.ptr()); }

nb::object numpy_dtype(proa_dtype dtype) {
  if (type_numbers.at(dtype) != from_ml_dtypes) return checked(PyArray_DescrFromType(type_numbers[dtype]));
  return nb::module_::import_("numpy").attr("dtype")(nb::module_::import_("ml_dtypes").attr(proa_dtype_name(dtype)));
}

Borrowed borrow_input(nb::handle value, const proa_port& port) {
  nb::object array = to_array(value, port);
  check_dtype(array, "input", port);
  if (!PyArray_ISCARRAY_RO(as_array(array))) {
    array = checked(PyArray_FromArray(as_array(array), new_descr(port.dtype), NPY_ARRAY_CARRAY_RO));
  }
  Borrowed input = borrow(std::move(array), port.dtype);
  return is_packed(port.dtype) ? pack(input) : std::move(input);
}

Borrowed copy_of(const Borrowed& input) {
  Borrowed copy{input.tensor, checked(PyArray_NewCopy(as_array(input.owner), NPY_CORDER))};
  copy.tensor.data = PyArray_DATA(as_array(copy.owner));
  return copy;
}

Borrowed borrow_output(nb::handle buffer, const proa_port& port) {
  const nb::object value = through_dlpack(buffer);
  constexpr const char* role = "the buffer for output";
  if (!PyArray_Check(value.ptr()) || !PyArray_ISCARRAY(as_array(value))) {
    refuse(role, port, "expected a writable, aligned, C-contiguous NumPy array in native byte order");
  }
  if (is_packed(port.dtype)) refuse(role, port, "4-bit results are always new arrays");
  check_dtype(value, role, port);
  return borrow(value, port.dtype);
}

nb::object adopt(proa_tensor& result) {
  if (result.data == nullptr) return new_array(result, nullptr);
  nb::object owner = checked(
      PyCapsule_New(result.data, nullptr, [](PyObject* self) { proa_free(PyCapsule_GetPointer(self, nullptr)); }));
  const proa_tensor owned = result;
  result.data = nullptr;
  return is_packed(owned.dtype) ? unpack(owned) : array_over(owned, std::move(owner));
}

nb::object view_of_buffer(nb::handle buffer, const proa_tensor& result) {
  const std::span<const int64_t> shape(PyArray_DIMS(as_array(buffer)), PyArray_NDIM(as_array(buffer)));
  return std::ranges::equal(shape, shape_of(result)) ? nb::borrow(buffer) : array_over(result, nb::borrow(buffer));
}

}  // namespace proa::python
