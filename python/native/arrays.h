// NumPy arrays as tensors, and back. This uses NumPy's C interface: it is the quickest, and alone carries bfloat16.
#pragma once

#include <nanobind/nanobind.h>

#include <proa/proa.hpp>

namespace proa::python {

namespace nb = nanobind;

void import_numpy();

bool is_numpy_array(nb::handle value);
nb::object numpy_dtype(proa_dtype dtype);

// A tensor, and the array that keeps its memory alive.
struct Borrowed {
  proa_tensor tensor{};
  nb::object owner;
};

// Copies only what is not dense, aligned and in native byte order. Plain numbers and lists take the port's type.
Borrowed borrow_input(nb::handle value, const proa_port& port);
Borrowed copy_of(const Borrowed& input);

// Refuses an array that a result cannot be written to directly.
Borrowed borrow_output(nb::handle buffer, const proa_port& port);

// Hands over the memory of a result that Proa allocated, and clears `result.data`.
nb::object adopt(proa_tensor& result);

// The caller's array if it has the result's shape, or else a view of its first elements.
nb::object view_of_buffer(nb::handle buffer, const proa_tensor& result);

}  // namespace proa::python
