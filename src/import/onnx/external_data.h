#pragma once

#include <map>

#include "core/mapped_file.h"
#include "import/onnx/proto.h"
#include "ir/module.h"

namespace proa::onnx {

// The side files of one model, each mapped once and kept in Module::sources.
class ExternalData {
 public:
  ExternalData(std::string model_path, Module& module) : model_path_(std::move(model_path)), module_(module) {}

  // The `size` bytes that a tensor's external_data entries point to.
  const std::byte* find(std::span<const Property> entries, size_t size);

  LoadBudget& budget() const { return module_.budget; }

 private:
  Bytes open(std::string_view location);

  std::string model_path_;
  Module& module_;
  std::map<std::string_view, Bytes> files_;
};

}  // namespace proa::onnx
