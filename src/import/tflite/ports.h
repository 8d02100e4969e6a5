#pragma once

#include <set>

#include "import/import.h"
#include "import/tflite/file.h"
#include "ir/builder.h"

// A model's inputs, outputs and metadata.
namespace proa::tflite {

// A tensor's name, or "#index" where it has none.
std::string tensor_name(const Subgraph& graph, int32_t index);

// Where each of `wanted` first is among `known`. Throws for one that is not there.
std::vector<size_t> find_tensors(std::span<const std::string> wanted, std::span<const std::string> known);

// Adds a module's ports. A name that is taken gets a number.
class Ports {
 public:
  Ports(Builder& b, const ImportOptions& options) : b_(b), options_(options) {}

  Value* add_input(const FileTensor& tensor, const std::string& name);
  void add_output(const FileTensor& tensor, const std::string& name);
  // Throws where ImportOptions::resize names an input that the module lacks.
  void check_resized_names() const;

 private:
  Builder& b_;
  const ImportOptions& options_;
  std::set<std::string> input_names_;
  std::set<std::string> output_names_;
};

}  // namespace proa::tflite
