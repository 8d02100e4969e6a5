#pragma once

#include "import/onnx/proto.h"
#include "ir/ops/custom.h"

namespace proa::onnx {

// Gives every node of a linked model its origin, and every needed one its mapping or function. Returns the needed nodes
// that have neither.
std::vector<const NodeProto*> bind_operators(ModelProto& model, Module& module, const CustomOperators& custom);

}  // namespace proa::onnx
