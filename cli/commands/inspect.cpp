#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>
#include <set>

#include "input_flags.h"
#include "model_flags.h"
#include "text.h"

namespace proa::cli {
namespace {

Table port_table(std::string key, const std::vector<proa_port>& ports) {
  Table table{std::move(key), {"name", "type", "shape", "free_sizes", "scale", "zero_point", "optional"}, {}};
  for (const proa_port& port : ports) {
    std::string free_sizes;
    for (int axis = 0; axis < port.rank; ++axis) {
      if (port.shape[axis] >= 0) continue;
      free_sizes.append(free_sizes.empty() ? "" : ",").append(*port.dim_names[axis] ? port.dim_names[axis] : "?");
    }
    if (free_sizes.find_first_not_of("?,") == std::string::npos) free_sizes.clear();
    const bool per_tensor = port.scale_count == 1;
    table.rows.push_back({port.name, proa_dtype_name(port.dtype), shape_value(shape_of(port)), free_sizes,
                          per_tensor         ? Value(double(port.scales[0]))
                          : port.scale_count ? Value("per channel")
                                             : Value(),
                          per_tensor ? Value(port.zero_points[0]) : Value(), port.optional ? Value(true) : Value()});
  }
  return table;
}

Table metadata_table(const Model& model) {
  constexpr size_t longest_shown = 100;
  Table table{"metadata", {"key", "size_bytes", "text"}, {}};
  for (const proa_metadata& entry : model.metadata()) {
    const bool shown = entry.is_text && entry.value_bytes <= longest_shown;
    table.rows.push_back(
        {entry.key, int64_t(entry.value_bytes), shown ? Value(std::string(entry.value, entry.value_bytes)) : Value()});
  }
  return table;
}

Table operator_table(std::span<const proa_node_info> nodes) {
  struct Total {
    int64_t macs = 0, count = 0;
    std::set<std::string> backends;
  };
  std::map<std::string, Total> totals;
  for (const proa_node_info& node : nodes) {
    Total& total = totals[node.op];
    total.macs += node.macs;
    ++total.count;
    if (*node.backend != 0) total.backends.insert(node.backend);
  }
  Table table{"operators", {"op", "count", "backends", "macs"}, {}};
  for (const auto& [op, total] : totals) {
    table.rows.push_back({op, total.count, fmt::to_string(fmt::join(total.backends, ",")), total.macs});
  }
  std::ranges::stable_sort(table.rows, std::greater(), [](const auto& row) { return std::get<int64_t>(row.back()); });
  return table;
}

Table node_table(std::span<const proa_node_info> nodes) {
  Table table{"nodes", {"node", "op", "backend", "kernel", "macs", "reason"}, {}};
  for (const proa_node_info& node : nodes) {
    table.rows.push_back({node.node, node.op, node.backend, node.kernel, node.macs, node.reason});
  }
  return table;
}

Table plan_table(std::span<const proa_node_info> nodes) {
  Table table{"plan", {"node", "op", "backend", "kernel", "predicted_ms", "measured_ms", "reason"}, {}};
  const auto time = [](double ms) { return ms > 0 ? Value(ms) : Value(); };
  for (const proa_node_info& node : nodes) {
    table.rows.push_back(
        {node.node, node.op, node.backend, node.kernel, time(node.predicted_ms), time(node.measured_ms), node.reason});
  }
  return table;
}

class InspectCommand : public Command {
 public:
  InspectCommand() : Command("inspect", "Show a model's inputs, outputs, operators, arithmetic and memory") {
    flags.push_back({"--nodes", "", "List every node, with where and how it runs", &list_nodes_});
    flags.push_back({"--plan", "", "Run it, and list every node with its predicted and measured time", &list_plan_});
  }

  Exit run() override {
    const Model model = model_.load();
    report_.add(port_table("inputs", model.inputs()));
    report_.add(port_table("outputs", model.outputs()));
    report_.add(metadata_table(model));
    Table signatures{"signatures", {"key"}, {}};
    for (const std::string& key : model.signatures()) signatures.rows.push_back({key});
    report_.add(std::move(signatures));
    // A free size is most often an image's side, or else a batch. If neither fits, the ports are still worth showing.
    if (!add_costs(model, 256) && !add_costs(model, 1)) {
      report_.add("note", "give --shape for the free sizes to see operators, MACs and memory");
    }
    report_.print();
    return Exit::success;
  }

 private:
  bool add_costs(const Model& model, int64_t assumed_size) {
    const Feed feed = inputs_.read_or_make_up(model, assumed_size);
    Inspection inspection;
    try {
      inspection = list_plan_ ? model.time_plan(feed.views()) : model.inspect(feed.views());
    } catch (const Error& error) {
      if (error.status() != PROA_INVALID_ARGUMENT || !feed.has_assumed_sizes) throw;
      return false;
    }
    const std::span<const proa_node_info> nodes(inspection->nodes, inspection->node_count);
    report_.add(operator_table(nodes));
    if (list_nodes_) report_.add(node_table(nodes));
    if (list_plan_) report_.add(plan_table(nodes));
    std::string shapes;
    for (const Array& array : feed.arrays) {
      if (array.dtype != PROA_NONE) shapes.append(shapes.empty() ? "" : " ").append(shape_text(array.shape));
    }
    int64_t macs = 0;
    for (const proa_node_info& node : nodes) macs += node.macs;
    report_.add(feed.has_assumed_sizes ? "assumed_shapes" : "shapes", shapes);
    report_.add("node_count", std::ssize(nodes));
    report_.add("macs", macs);
    report_.add("weights_bytes", int64_t(inspection->weight_bytes));
    report_.add("working_memory_bytes", int64_t(inspection->arena_bytes));
    if (list_plan_) {
      report_.add("executor", inspection->executor);
      report_.add("predicted_ms", inspection->predicted_ms);
      report_.add("measured_ms", inspection->measured_ms);
    }
    return true;
  }

  ModelFlags model_{flags};
  InputFlags inputs_{flags};
  Report report_{flags};
  bool list_nodes_ = false, list_plan_ = false;
};

}  // namespace

std::unique_ptr<Command> make_inspect_command() { return std::make_unique<InspectCommand>(); }

}  // namespace proa::cli
