#include "ir/module.h"

#include "core/text.h"

namespace proa {

size_t find_port(const std::vector<Port>& ports, std::string_view name, std::string_view what) {
  const auto found = std::ranges::find(ports, name, &Port::name);
  if (found != ports.end()) return found - ports.begin();
  std::vector<std::string> names;
  for (const Port& port : ports) names.push_back(port.name);
  throw Error(Status::invalid_argument, unknown_name_message(what, name, names));
}

int Module::add_origin(std::string name, std::string op) {
  const auto index = static_cast<int>(origins.size());
  if (index >= budget.limits.nodes) budget.add_nodes(index + 1);
  origins.push_back({name.empty() ? fmt::format("#{}", index) : std::move(name), std::move(op)});
  return index;
}

std::string Module::describe(int origin) const {
  if (origin < 0) return "the model";
  const std::string op = quote(origins[origin].op);
  return fmt::format("node {} ({})", quote(origins[origin].name), op.substr(1, op.size() - 2));
}

std::string Module::describe(const Node& node) const {
  return node.origins.empty() ? std::string(node.op.name()) : describe(node.origins[0]);
}

}  // namespace proa
