#include "import/tflite/import_tflite.h"

#include "core/text.h"
#include "import/tflite/importer.h"
#include "import/tflite/metadata.h"
#include "import/tflite/ports.h"

namespace proa {
namespace tflite {
namespace {

std::vector<NamedTensor> with_own_names(const Subgraph& graph, std::span<const int32_t> indices) {
  std::vector<NamedTensor> named;
  for (const int32_t index : indices) named.push_back({tensor_name(graph, index), index});
  return named;
}

// Without a signature, the first subgraph under its tensors' own names.
Signature choose_signature(const File& file, const std::string& key) {
  const Subgraph& main = file.subgraphs[0];
  if (key.empty()) return {"", 0, with_own_names(main, main.inputs), with_own_names(main, main.outputs)};
  std::vector<std::string> keys;
  for (const Signature& signature : file.signatures) {
    if (signature.key == key) return signature;
    keys.push_back(signature.key);
  }
  throw Error(Status::invalid_argument, unknown_name_message("signature", key, keys));
}

std::vector<NamedTensor> choose_outputs(const Subgraph& graph, const Signature& signature,
                                        const std::vector<std::string>& wanted) {
  if (wanted.empty()) return signature.outputs;
  std::vector<NamedTensor> all = signature.outputs;
  for (int32_t index = 0; index < std::ssize(graph.tensors); ++index) all.push_back({tensor_name(graph, index), index});
  std::vector<std::string> known;
  for (const NamedTensor& tensor : all) known.push_back(tensor.name);
  std::vector<NamedTensor> chosen;
  for (const size_t index : find_tensors(wanted, known)) chosen.push_back(all[index]);
  return chosen;
}

// Adds the signature's inputs to the module, and gives them in the subgraph's order.
Values add_inputs(Module& module, Ports& ports, const Subgraph& graph, const Signature& signature) {
  std::map<int32_t, Value*> given;
  for (const NamedTensor& input : signature.inputs) {
    given[input.index] = ports.add_input(graph.tensors[input.index], input.name);
    module.inputs.back().tensor_index = input.index;
  }
  ports.check_resized_names();
  Values inputs;
  for (const int32_t index : graph.inputs) inputs.push_back(given[index]);
  return inputs;
}

}  // namespace
}  // namespace tflite

bool is_tflite(Bytes bytes) {
  const std::string_view mark = bytes.size() >= 8 ? as_text(bytes.subspan(4, 4)) : "";
  return mark == "TFL3" || mark == "CIR0";
}

void import_tflite(Bytes bytes, const ImportOptions& options, Module& module) {
  const tflite::File file = tflite::read_file(bytes);
  const tflite::Signature signature = tflite::choose_signature(file, options.signature);
  const tflite::Subgraph& graph = file.subgraph(signature.subgraph);
  Builder b(module, module.graph);
  tflite::Ports ports(b, options);
  const Values inputs = tflite::add_inputs(module, ports, graph, signature);

  std::vector<int32_t> wanted;
  for (const tflite::NamedTensor& output : tflite::choose_outputs(graph, signature, options.outputs)) {
    wanted.push_back(output.index);
    ports.add_output(graph.tensors[output.index], output.name);
    module.outputs.back().tensor_index = output.index;
  }
  tflite::Importer importer(file, b, options);
  Values outputs = importer.run(signature.subgraph, inputs, wanted);
  for (Value* state : importer.next_states()) outputs.push_back(state);
  module.graph.set_outputs(std::move(outputs));
  for (const tflite::Signature& each : file.signatures) module.signatures.push_back(each.key);
  tflite::add_metadata(module, file, bytes);
}

}  // namespace proa
