#include "import/nnpackage/connect.h"

#include "core/text.h"
#include "import/tflite/importer.h"
#include "import/tflite/metadata.h"
#include "import/tflite/ports.h"
#include "import/tflite/quantization.h"

namespace proa::nnpackage {
namespace {

class Connector {
 public:
  Connector(const Manifest& manifest, std::span<const Bytes> contents, const ImportOptions& options, Module& module)
      : manifest_(manifest), options_(options), b_(module, module.graph) {
    for (const Bytes content : contents) models_.push_back({tflite::read_file(content)});
    for (const Connection& connection : manifest.connections) {
      tensor_index(connection.to, &tflite::Subgraph::inputs);
      sources_[connection.to] = {connection.from.model, tensor_index(connection.from, &tflite::Subgraph::outputs)};
    }
    tflite::add_metadata(module, models_[0].file, contents[0]);
  }

  void add_inputs() {
    for (const Endpoint& endpoint : manifest_.inputs) {
      const Source input = {endpoint.model, tensor_index(endpoint, &tflite::Subgraph::inputs)};
      package_inputs_[endpoint] = ports_.add_input(tensor(input), name(input));
    }
    ports_.check_resized_names();
  }

  void add_outputs() {
    const std::vector<Source> chosen = choose_outputs(options_.outputs);
    for (const Source& source : chosen) want(source, 0);
    Values outputs;
    for (const Source& source : chosen) {
      ports_.add_output(tensor(source), name(source));
      outputs.push_back(value(source));
    }
    outputs.insert(outputs.end(), next_states_.begin(), next_states_.end());
    b_.graph().set_outputs(std::move(outputs));
  }

 private:
  struct Source {
    size_t model = 0;
    int32_t tensor = 0;
  };
  struct Model {
    tflite::File file;
    std::vector<int32_t> wanted = {};
    bool is_being_visited = false;
    Values results = {};  // for `wanted`, once it is lowered
  };

  const tflite::Subgraph& graph(size_t model) const { return models_[model].file.subgraphs[0]; }
  const tflite::FileTensor& tensor(const Source& source) const { return graph(source.model).tensors[source.tensor]; }
  std::string name(const Source& source) const { return tflite::tensor_name(graph(source.model), source.tensor); }

  int32_t tensor_index(const Endpoint& endpoint, std::vector<int32_t> tflite::Subgraph::* side) const {
    if (endpoint.subgraph != 0)
      fail(Status::unsupported, "{} is not in its model's first subgraph", to_string(endpoint));
    const std::vector<int32_t>& indices = graph(endpoint.model).*side;
    check_model(endpoint.index < indices.size(), "the MANIFEST names {}, but that model has only {} of those",
                to_string(endpoint), indices.size());
    return indices[endpoint.index];
  }

  std::vector<Source> choose_outputs(const std::vector<std::string>& names) const {
    std::vector<Source> sources;
    for (const Endpoint& output : manifest_.outputs) {
      sources.push_back({output.model, tensor_index(output, &tflite::Subgraph::outputs)});
    }
    if (names.empty()) return sources;
    for (size_t model = 0; model < models_.size(); ++model) {
      for (int32_t index = 0; index < std::ssize(graph(model).tensors); ++index) sources.push_back({model, index});
    }
    std::vector<std::string> known;
    for (const Source& source : sources) known.push_back(name(source));
    std::vector<Source> chosen;
    for (const size_t index : tflite::find_tensors(names, known)) chosen.push_back(sources[index]);
    return chosen;
  }

  // Notes that a tensor is needed, and so are those that feed its model.
  void want(const Source& source, int depth) {
    constexpr int kLongestChain = 256;
    Model& model = models_[source.model];
    check_model(!model.is_being_visited, "the MANIFEST connects model {} to itself", source.model);
    if (depth > kLongestChain) fail(Status::unsupported, "more than {} models follow each other", kLongestChain);
    model.wanted.push_back(source.tensor);
    if (model.wanted.size() > 1) return;
    model.is_being_visited = true;
    for (size_t index = 0; index < graph(source.model).inputs.size(); ++index) {
      if (const auto feed = sources_.find({source.model, 0, index}); feed != sources_.end())
        want(feed->second, depth + 1);
    }
    model.is_being_visited = false;
  }

  Value* input_value(const Endpoint& input) {
    if (package_inputs_.contains(input)) return package_inputs_[input];
    check_model(sources_.contains(input), "the MANIFEST gives input {} no source", to_string(input));
    const Source source = sources_[input];
    const tflite::FileTensor& from = tensor(source);
    const tflite::FileTensor& to = tensor({input.model, graph(input.model).inputs[input.index]});
    Value* x = value(source);
    if (from.type.dtype == to.type.dtype && tflite::same_quantization(from, to)) return x;
    // A float model may feed a quantized one, and the other way round.
    if (from.is_quantized()) x = tflite::dequantize(b_, x, from);
    return to.is_quantized() ? tflite::quantize(b_, x, to) : x;
  }

  Value* value(const Source& source) {
    Model& model = models_[source.model];
    if (model.results.empty()) {
      Values inputs;
      for (size_t index = 0; index < graph(source.model).inputs.size(); ++index) {
        inputs.push_back(input_value({source.model, 0, index}));
      }
      try {
        tflite::Importer importer(model.file, b_, options_);
        model.results = importer.run(0, inputs, model.wanted);
        for (Value* state : importer.next_states()) next_states_.push_back(state);
      } catch (const Error& error) {
        fail(error.status(), "model {}: {}", quote(manifest_.models[source.model]), error.what());
      }
    }
    return model.results[std::ranges::find(model.wanted, source.tensor) - model.wanted.begin()];
  }

  const Manifest& manifest_;
  const ImportOptions& options_;
  Builder b_;
  tflite::Ports ports_{b_, options_};
  std::vector<Model> models_;
  std::map<Endpoint, Source> sources_;
  std::map<Endpoint, Value*> package_inputs_;
  Values next_states_;
};

}  // namespace

void connect_models(const Manifest& manifest, std::span<const Bytes> models, const ImportOptions& options,
                    Module& module) {
  if (!options.signature.empty()) fail(Status::invalid_argument, "a package of connected models has no signatures");
  Connector connector(manifest, models, options, module);
  connector.add_inputs();
  connector.add_outputs();
}

}  // namespace proa::nnpackage
