#include <functional>
#include <optional>

#include "difference.h"
#include "files/file.h"
#include "files/numpy.h"
#include "inner_run.h"
#include "text.h"

namespace proa::cli {
namespace {

using Tensors = std::vector<proa_tensor_info>;

struct Finding {
  proa_tensor_info tensor;
  Difference difference;
};
using Findings = std::vector<Finding>;

bool is_fault(const Finding& finding) { return finding.difference.is_fault(); }

Table table_of(std::string key, const Findings& findings) {
  Table table{std::move(key), {"tensor", "node", "op", "error", "unit", "unequal", "bias", "verdict"}, {}};
  for (const auto& [tensor, found] : findings) {
    // A TFLite node goes by its tensor's name, which is long.
    const Value node = std::string_view(tensor.node) == tensor.name ? Value() : tensor.node;
    table.rows.push_back({tensor.name, node, tensor.op, found.error, found.unit, found.count, found.bias,
                          found.is_fault() ? "differs" : "agrees"});
  }
  return table;
}

// An .npz archive, or a folder that `proa run -o` wrote.
NamedArrays read_saved(const std::filesystem::path& path, const Model& model, const Tensors& tensors) {
  if (!std::filesystem::is_directory(path)) return decode_npz(read_file(path));
  // Names that clash are numbered in order, so the outputs come first, as they did when they were written.
  std::vector<std::string> names;
  for (const proa_port& output : model.outputs()) names.emplace_back(output.name);
  const auto output_count = std::ssize(names);
  for (const proa_tensor_info& tensor : tensors) {
    if (std::count(names.begin(), names.begin() + output_count, tensor.name) == 0) names.emplace_back(tensor.name);
  }
  const std::vector<std::string> files = file_names(names, ".npy");
  NamedArrays arrays;
  for (size_t i = 0; i < names.size(); ++i) {
    if (std::filesystem::exists(path / files[i])) arrays.emplace_back(names[i], decode_npy(read_file(path / files[i])));
  }
  return arrays;
}

class CompareCommand : public Command {
 public:
  CompareCommand() : Command("compare", "Find the first node at which two ways to run a model differ") {
    flags.insert(
        flags.end(),
        {{"--against", "OPTION=VALUE", "How the other side differs (default: reference, no rewrites)", &against_},
         {"--saved", "PATH", "The other side is an .npz of tensors by name, or a folder of .npy", &saved_},
         {"--isolate", "", "Give each node the other side's inputs, so that errors do not add up", &isolate_},
         {"--tolerance", "ERROR", "The largest error that counts as agreement", &tolerance_},
         {"--all", "", "List every tensor", &list_all_}});
  }

  Exit run() override {
    if (!saved_.empty() && !against_.empty()) refuse("give --against or --saved, not both");
    const Model model = model_.load();
    Tensors tensors = traceable_tensors(model);
    prepare(model, tensors);
    std::erase_if(tensors, [&](const proa_tensor_info& tensor) { return !expected_.contains(tensor.name); });
    if (tensors.empty()) refuse("{} holds none of the model's tensors", quote(saved_));

    const Findings outputs = judge(NamedRun(model, inputs_by_name_), tensors, false);
    Findings inner = judge(run_returning(model, tensors), tensors, isolate_);
    const bool outputs_differ = std::ranges::any_of(outputs, is_fault);
    if (outputs_differ && !isolate_ && std::ranges::none_of(inner, is_fault)) find_fused_fault(inner);

    report_.add(feed_.table(model));
    report_.add(table_of("outputs", outputs));
    if (list_all_) report_.add(table_of("tensors", inner));
    const int64_t compared = std::ssize(inner);
    std::erase_if(inner, std::not_fn(is_fault));
    report_.add(table_of("first_difference", {inner.begin(), inner.begin() + !inner.empty()}));
    report_.add("tensors_compared", compared);
    report_.add("tensors_that_differ", std::ssize(inner));
    report_.print();
    // With --isolate, the outputs are shown for their drift, and only single nodes are judged.
    return !inner.empty() || (outputs_differ && !isolate_) ? Exit::finding : Exit::success;
  }

 private:
  // Settles the inputs, and gets the other side's tensors.
  void prepare(const Model& model, const Tensors& tensors) {
    if (!saved_.empty()) saved_arrays_ = read_saved(saved_, model, tensors);
    feed_ = inputs_.read(model);
    const std::vector<proa_port> ports = model.inputs();
    for (const auto& [name, array] : saved_arrays_) {
      const size_t input = std::ranges::find(ports, name, &proa_port::name) - ports.begin();
      if (input == ports.size()) {
        expected_[name] = array.view();
      } else if (feed_.arrays[input].dtype == PROA_NONE) {
        feed_.arrays[input] = array;
        feed_.sources[input] = saved_;
      }
    }
    if (saved_.empty()) inputs_.make_up_missing(feed_, model);
    inputs_by_name_ = by_name(model, feed_);
    if (!saved_.empty()) return;
    other_run_.emplace(load_returning(model_, tensors, other_settings()), inputs_by_name_);
    expected_ = other_run_->results();
  }

  Settings other_settings() const {
    if (against_.empty()) return {{"backends", "reference"}, {"place", "*=reference"}, {"rewrites", "off"}};
    Settings settings;
    for (const std::string& setting : against_) {
      const size_t equals = setting.find('=');
      if (equals == std::string::npos) refuse("--against: expected OPTION=VALUE, got {}", quote(setting));
      settings.emplace(setting.substr(0, equals), setting.substr(equals + 1));
    }
    return settings;
  }

  NamedRun run_returning(const Model& model, const Tensors& tensors) const {
    if (!isolate_) return {load_returning(model_, tensors), inputs_by_name_};
    // Only tensors with a fixed shape can be cut, so the inputs' shapes are fixed first.
    Settings settings = {{"cut", "on"}};
    for (const proa_port& port : model.inputs()) {
      if (!inputs_by_name_.contains(port.name) || port.rank == 0) continue;
      const std::string sizes = shape_text(shape_of(inputs_by_name_.at(port.name)));
      settings.emplace("resize", fmt::format("{}={}", port.name, sizes.substr(1, sizes.size() - 2)));
    }
    TensorsByName inputs = inputs_by_name_;
    inputs.insert(expected_.begin(), expected_.end());
    return {load_returning(model_, tensors, settings), inputs};
  }

  Findings judge(const NamedRun& run, std::span<const proa_tensor_info> tensors, bool per_element) const {
    Findings findings;
    for (const proa_tensor_info& tensor : tensors) {
      const auto result = run.results().find(tensor.name);
      if (result == run.results().end()) continue;
      Difference found = difference(result->second, expected_.at(tensor.name), per_element);
      if (tolerance_ >= 0) found.allowed = tolerance_;
      findings.push_back({tensor, found});
    }
    return findings;
  }

  // Asking for every tensor keeps nodes from fusing, and that can hide a fault. Asking for one at a time does not.
  void find_fused_fault(Findings& findings) const {
    for (Finding& finding : findings) {
      const std::span one(&finding.tensor, 1);
      finding = judge({load_returning(model_, one), inputs_by_name_}, one, false).at(0);
      if (is_fault(finding)) return;
    }
  }

  ModelFlags model_{flags};
  InputFlags inputs_{flags};
  Report report_{flags};
  std::vector<std::string> against_;
  std::string saved_;
  bool isolate_ = false, list_all_ = false;
  double tolerance_ = -1;

  Feed feed_;
  NamedArrays saved_arrays_;
  std::optional<NamedRun> other_run_;
  TensorsByName inputs_by_name_, expected_;
};

}  // namespace

std::unique_ptr<Command> make_compare_command() { return std::make_unique<CompareCommand>(); }

}  // namespace proa::cli
