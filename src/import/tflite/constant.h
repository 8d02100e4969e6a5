#pragma once

#include "core/limits.h"
#include "core/tensor.h"
#include "import/tflite/file.h"

namespace proa::tflite {

// A constant's elements, dense. They stay in the file unless they are sparse, int2 or bool.
Tensor read_constant(const FileTensor& tensor, LoadBudget& budget);

// What a variable tensor holds before the first run.
Tensor initial_value(const FileTensor& tensor, LoadBudget& budget);

}  // namespace proa::tflite
