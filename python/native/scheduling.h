#pragma once

#include "call.h"

namespace proa::python {

void bind_scheduling(nb::module_& module);

}  // namespace proa::python
