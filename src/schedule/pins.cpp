#include "schedule/pins.h"

#include <set>

#include "core/text.h"

namespace proa {
namespace {

const Backend* find_backend(const std::string& name, const BackendsByName& backends) {
  if (backends.contains(name)) return backends.at(name);
  std::vector<std::string> names;
  for (const auto& [known, backend] : backends) names.push_back(known);
  throw Error(Status::invalid_argument, "place: " + unknown_name_message("back end", name, names));
}

[[noreturn]] void fail_unknown_key(const std::string& key, const Module& module) {
  std::set<std::string> known;
  for (const Origin& origin : module.origins) known.insert({origin.name, origin.op});
  const std::vector names(known.begin(), known.end());
  throw Error(Status::invalid_argument, "place: " + unknown_name_message("node or operator type", key, names));
}

}  // namespace

Pins::Pins(const Module& module, const std::map<std::string, std::string>& place, const BackendsByName& backends) {
  if (place.empty()) return;
  std::set<std::string> used = {"*"};
  for (const auto& [key, name] : place) find_backend(name, backends);
  for (const Origin& origin : module.origins) {
    const std::array<std::string, 4> keys = {"*", origin.op, fmt::format("#{}", by_origin_.size()), origin.name};
    Pin& pin = by_origin_.emplace_back();
    for (int level = 0; level < std::ssize(keys); ++level) {
      const auto found = place.find(keys[level]);
      if (found == place.end()) continue;
      pin = {backends.at(found->second), level + 1};
      used.insert(found->first);
    }
  }
  for (const auto& [key, name] : place) {
    if (!used.contains(key)) fail_unknown_key(key, module);
  }
}

const Backend* Pins::of(const Node& node) const {
  if (by_origin_.empty()) return nullptr;
  Pin strongest;
  for (const int origin : node.origins) {
    if (by_origin_[origin].strength > strongest.strength) strongest = by_origin_[origin];
  }
  return strongest.backend;
}

}  // namespace proa
