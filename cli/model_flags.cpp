#include "model_flags.h"

#include <fmt/core.h>

namespace proa::cli {

ModelFlags::ModelFlags(std::vector<Flag>& flags) {
  flags.push_back({"MODEL", "", "An ONNX, TFLite or circle file, or an nnpackage", &path_});
  while (proa_option_at(values_.size()) != nullptr) values_.emplace_back();
  for (size_t i = 0; i < values_.size(); ++i) {
    const proa_option_info& option = *proa_option_at(i);
    std::string name = option.name;
    std::ranges::replace(name, '_', '-');
    flags.push_back({"--" + name, option.kind == PROA_OPTION_MAP ? "KEY=VALUE" : "VALUE", option.help, &values_[i]});
  }
}

std::vector<std::string> ModelFlags::values(std::string_view option) const {
  for (size_t i = 0; i < values_.size(); ++i) {
    if (proa_option_at(i)->name == option) return values_[i];
  }
  return {};
}

Options ModelFlags::options(const Settings& changes) const {
  Options options;
  for (size_t i = 0; i < values_.size(); ++i) {
    const std::string name = proa_option_at(i)->name;
    if (changes.contains(name)) continue;
    for (const std::string& value : values_[i]) options.set(name, value);
  }
  for (const auto& [name, value] : changes) options.set(name, value);
  return options;
}

Model ModelFlags::load(const Settings& changes) const {
  Model model(path_, options(changes));
  for (const std::string& notice : model.notices()) fmt::print(stderr, "proa: {}\n", notice);
  return model;
}

}  // namespace proa::cli
