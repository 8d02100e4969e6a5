#pragma once

#include <map>

#include "core/mapped_file.h"
#include "ir/module.h"

namespace proa {

struct CustomOperator;

struct ImportOptions {
  // Tensors of the file, inner ones too, to return in place of its outputs. Nodes that they do not need are skipped.
  std::vector<std::string> outputs;
  std::string signature;
  // Input shapes that replace the declared ones; -1 leaves a size free.
  std::map<std::string, std::vector<int64_t>> resize;
  std::optional<uint64_t> seed;
  Limits limits;
  std::map<std::string, std::shared_ptr<const CustomOperator>, std::less<>> operators;
};

// The content decides the format. The module's constants may point into Module::sources, or into `bytes`.
std::unique_ptr<Module> import_file(const std::string& path, const ImportOptions& options);
std::unique_ptr<Module> import_bytes(Bytes bytes, const ImportOptions& options);

// Decodes an ONNX TensorProto. The result may point into `bytes`.
Tensor import_onnx_tensor(Bytes bytes);

}  // namespace proa
