#include "api/backends.h"

#include <charconv>

#include "api/outside_backend.h"
#include "backend/plugin.h"
#include "backends/cpu/cpu_backend.h"
#include "backends/reference/reference_backend.h"
#include "core/processors.h"
#include "core/text.h"

namespace proa {
namespace {

constexpr std::array kPlugins = {"cuda", "opencl"};

// The N of "cuda:N".
int device_index(std::string_view name) {
  if (name.find(':') == std::string_view::npos) return 0;
  const std::string_view digits = name.substr(name.find(':') + 1);
  uint16_t index = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), index);
  if (error != std::errc() || end != digits.end()) {
    fail(Status::invalid_argument, "expected a device number after the colon of {}", quote(name));
  }
  return index;
}

void list_devices(const std::string& plugin, std::vector<BackendInfo>& list) {
  int index = 0;
  try {
    for (;; ++index) {
      std::string description = make_plugin_backend(plugin, {index})->device()->description();
      list.push_back({fmt::format("{}:{}", plugin, index), true, std::move(description)});
    }
  } catch (const Error& error) {
    if (index == 0) list.push_back({plugin, false, error.what()});
  }
}

std::unique_ptr<Backend> make_backend(const std::string& name, const Options& options) {
  if (name == "cpu") return make_cpu_backend(options.isa);
  if (name == "reference") return make_reference_backend();
  if (name.find('/') != std::string::npos) return make_outside_backend(name);
  const std::string plugin = name.substr(0, name.find(':'));
  if (std::ranges::count(kPlugins, plugin) > 0) {
    return make_plugin_backend(plugin, {device_index(name), options.allows_fp16});
  }
  std::vector<std::string> known = {"cpu", "reference"};
  known.insert(known.end(), kPlugins.begin(), kPlugins.end());
  throw Error(Status::invalid_argument, unknown_name_message("back end", name, known));
}

}  // namespace

Roster make_roster(const Module& module, const Options& options, std::vector<std::unique_ptr<Backend>>& owned) {
  Roster roster = {.named = {},
                   .threads = options.threads > 0 ? options.threads : available_threads(),
                   .allows_fp16 = options.allows_fp16};
  BackendsByName by_name;
  const auto add = [&](const std::string& name, std::vector<const Backend*>& list) {
    if (by_name.contains(name)) return;
    list.push_back(by_name[name] = owned.emplace_back(make_backend(name, options)).get());
  };
  for (const std::string& name : options.backends) {
    if (name != "reference" || roster.named.empty()) add(name, roster.named);
  }
  if (options.backends.empty()) add("cpu", roster.named);
  if (std::ranges::count(options.backends, "reference") == 0) add("cpu", roster.last_resorts);
  add("reference", roster.last_resorts);
  for (const auto& backend : owned) by_name.emplace(backend->name(), backend.get());
  roster.pins = Pins(module, options.place, by_name);
  return roster;
}

std::vector<BackendInfo> list_backends() {
  std::vector<BackendInfo> list = {{"cpu", true, "tuned kernels for this processor"},
                                   {"reference", true, "the plain meaning of every operator"}};
  for (const char* plugin : kPlugins) list_devices(plugin, list);
  return list;
}

}  // namespace proa
