#pragma once

#include "import/tflite/file.h"
#include "ir/module.h"

namespace proa::tflite {

// The file's own entries, and the files of a zip archive appended to `bytes`.
void add_metadata(Module& module, const File& file, Bytes bytes);

}  // namespace proa::tflite
