#include "import/tflite/ports.h"

#include "core/text.h"
#include "import/tflite/quantization.h"
#include "import/tflite/scope.h"

namespace proa::tflite {
namespace {

Port make_port(const FileTensor& tensor, std::string name, std::set<std::string>& taken) {
  while (!taken.insert(name).second) name += fmt::format("#{}", taken.size());
  return {.name = std::move(name), .quantization = read_quantization(tensor)};
}

std::vector<int64_t> input_shape(const FileTensor& tensor, const std::string& name, const ImportOptions& options) {
  if (const auto resized = options.resize.find(name); resized != options.resize.end()) return resized->second;
  std::vector<int64_t> shape = tensor.shape.copy<int64_t>();
  if (tensor.shape_signature.size() != shape.size()) return shape;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (tensor.shape_signature[axis] < 0) shape[axis] = -1;
  }
  return shape;
}

}  // namespace

std::string tensor_name(const Subgraph& graph, int32_t index) {
  const std::string_view name = graph.tensors[index].name;
  return name.empty() ? fmt::format("#{}", index) : std::string(name);
}

std::vector<size_t> find_tensors(std::span<const std::string> wanted, std::span<const std::string> known) {
  std::unordered_map<std::string_view, size_t> positions;
  for (size_t index = 0; index < known.size(); ++index) positions.emplace(known[index], index);
  std::vector<size_t> indices;
  for (const std::string& name : wanted) {
    if (!positions.contains(name)) throw Error(Status::invalid_argument, unknown_name_message("tensor", name, known));
    indices.push_back(positions[name]);
  }
  return indices;
}

Value* Ports::add_input(const FileTensor& tensor, const std::string& name) {
  check_supported(tensor);
  if (tensor.is_resource() || is_packed(tensor.type.dtype) || tensor.type.form == ElementType::Form::two_bit) {
    fail(Status::unsupported, "input {} has the type {}, which is not supported for inputs", quote(name),
         tensor.type.name);
  }
  Module& module = b_.module();
  const std::string& unique = module.inputs.emplace_back(make_port(tensor, name, input_names_)).name;
  TensorType type = {tensor.type.dtype};
  for (const int64_t size : input_shape(tensor, unique, options_)) {
    type.shape.push_back(size >= 0 ? size : module.sizes.new_size(fmt::format("{}[{}]", unique, type.rank())));
  }
  if (tensor.is_complex()) type.shape.emplace_back(2);
  if (type.rank() > kMaxRank) fail_rank_limit();
  return b_.input(std::move(type));
}

void Ports::add_output(const FileTensor& tensor, const std::string& name) {
  b_.module().outputs.push_back(make_port(tensor, name, output_names_));
}

void Ports::check_resized_names() const {
  for (const auto& [name, shape] : options_.resize) {
    if (input_names_.contains(name)) continue;
    const std::vector known(input_names_.begin(), input_names_.end());
    throw Error(Status::invalid_argument, unknown_name_message("input", name, known));
  }
}

}  // namespace proa::tflite
