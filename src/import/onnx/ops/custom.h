#pragma once

#include "import/onnx/call.h"

namespace proa::onnx {

// A node of an operator that the application defines.
Values lower_custom(const Call& call);

}  // namespace proa::onnx
