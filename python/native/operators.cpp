// Passes the nodes of a user's operator to proa.operators._Relay.
#include "operators.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <cstring>
#include <proa/extend.hpp>

namespace proa::python {
namespace {

nb::object describe(const proa_attribute& attribute) {
  switch (attribute.kind) {
    case PROA_ATTRIBUTE_INTEGER: return nb::int_(*attribute.integers);
    case PROA_ATTRIBUTE_REAL: return nb::float_(*attribute.reals);
    case PROA_ATTRIBUTE_TEXT: return decode({attribute.text, attribute.count});
    case PROA_ATTRIBUTE_INTEGERS:
      return nb::cast(std::vector(attribute.integers, attribute.integers + attribute.count));
    default: return nb::cast(std::vector(attribute.reals, attribute.reals + attribute.count));
  }
}

// The elements are copied, as the user may keep them.
nb::list describe(std::span<const proa_tensor> tensors, bool with_data) {
  nb::list described;
  for (proa_tensor tensor : tensors) {
    if (tensor.dtype == PROA_NONE) {
      described.append(nb::none());
      continue;
    }
    nb::object array = nb::none();
    if (with_data && tensor.data != nullptr) {
      const void* source = std::exchange(tensor.data, std::malloc(tensor.bytes + 1));
      if (tensor.data == nullptr) throw std::bad_alloc();
      std::memcpy(tensor.data, source, tensor.bytes);
      array = adopt(tensor);
    }
    described.append(
        nb::make_tuple(numpy_dtype(tensor.dtype), std::vector(tensor.shape, tensor.shape + tensor.rank), array));
  }
  return described;
}

// `take` gets each item that the relay's method returns, and the output that it is for.
void ask(PyObject* relay, const char* method, const proa_node& node, const auto& take) {
  const nb::gil_scoped_acquire acquire;
  try {
    nb::dict attributes;
    for (const proa_attribute& one : std::span(node.attributes, node.attribute_count))
      attributes[decode(one.name)] = describe(one);
    const nb::object results =
        nb::handle(relay).attr(method)(attributes, describe({node.inputs, node.input_count}, true),
                                       describe({node.outputs, node.output_count}, false));
    for (size_t index = 0; index < node.output_count; ++index) take(results[index], node.outputs[index]);
  } catch (const nb::python_error& error) {
    throw std::runtime_error(error.what());
  }
}

void take_type(nb::handle inferred, proa_tensor& output) {
  for (int dtype = PROA_FLOAT32; dtype <= PROA_UINT4; ++dtype) {
    if (nb::cast<std::string>(inferred[0]) == proa_dtype_name(proa_dtype(dtype))) output.dtype = proa_dtype(dtype);
  }
  output = view(nullptr, 0, output.dtype, nb::cast<std::vector<int64_t>>(inferred[1]));
}

void take_data(nb::handle array, proa_tensor& output) {
  proa_port port = {};
  port.name = "a result";
  port.dtype = output.dtype;
  const Borrowed result = borrow_input(array, port);
  std::memcpy(output.data, result.tensor.data, std::min(output.bytes, result.tensor.bytes));
}

void add_python_operator(Options& options, const std::string& name, nb::handle relay, bool infers) {
  const std::shared_ptr<PyObject> held(relay.inc_ref().ptr(), [](PyObject* object) {
    if (!nb::is_alive()) return;
    const nb::gil_scoped_acquire acquire;
    Py_DECREF(object);
  });
  Operator definition = {[held](const proa_node& node) { ask(held.get(), "run", node, take_data); }};
  if (infers) definition.infer = [held](proa_node& node) { ask(held.get(), "infer", node, take_type); };
  add_operator(options, name, std::move(definition));
}

}  // namespace

void bind_operators(nb::module_& module) { module.def("add_operator", add_python_operator); }

}  // namespace proa::python
