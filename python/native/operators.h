#pragma once

#include "call.h"

namespace proa::python {

void bind_operators(nb::module_& module);

}  // namespace proa::python
