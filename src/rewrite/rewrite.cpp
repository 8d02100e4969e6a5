#include "rewrite/rewrite.h"

#include <set>

#include "ir/ops/control.h"
#include "rewrite/projections.h"
#include "rewrite/rule.h"

namespace proa {
namespace {

using Groups = std::initializer_list<std::span<const Rule>>;

// The nodes that a rule removes live on in the one that replaces them.
void replace(Graph& graph, Node& node, Value* replacement, int first_new_node) {
  Node* heir = replacement->producer;
  if (heir != nullptr && heir->id < first_new_node) heir = nullptr;
  while (heir != nullptr && (heir->op.rearranges() || is_view(heir->op)) && !heir->inputs.empty()) {
    Node* source = heir->inputs[0]->producer;
    if (source == nullptr || source->id < first_new_node) break;
    heir = source;
  }
  graph.replace_uses(node.output(), replacement);
  graph.remove_if_unused(&node, [&](const Node& removed) {
    constexpr size_t kMostOrigins = 64;
    if (heir == nullptr || (removed.op.as<Transpose>() != nullptr && heir->op.as<Copy>() == nullptr)) return;
    // A node is known by its first origin, which stays that of the node that it grew from.
    const bool is_ancestor = removed.op.name() == heir->op.name() && removed.op.as<Map>() == nullptr;
    for (const int origin : removed.origins) {
      if (heir->origins.size() < kMostOrigins && std::ranges::count(heir->origins, origin) == 0) {
        heir->origins.push_back(origin);
      }
    }
    if (is_ancestor && !removed.origins.empty()) {
      const auto first = std::ranges::find(heir->origins, removed.origins[0]);
      if (first != heir->origins.end()) std::iter_swap(heir->origins.begin(), first);
    }
  });
}

// Whether the new nodes, which stand just before `node`, do the work of nodes that are pinned apart.
bool merges_pins(const Graph& graph, const Node& node, int first_new_node, const PinOf& pin_of) {
  std::set<const Value*> seen;
  for (auto made = std::reverse_iterator(node.position); made != graph.nodes.rend() && made->id >= first_new_node;
       ++made) {
    seen.insert(made->inputs.begin(), made->inputs.end());
  }
  if (seen.empty()) return false;
  constexpr size_t kLargestPattern = 64;
  std::set<const void*> pins = {nullptr};
  std::vector<const Node*> covered = {&node};
  for (size_t index = 0; index < std::min(covered.size(), kLargestPattern); ++index) {
    const Node& one = *covered[index];
    if (one.op.as<Transpose>() == nullptr && !is_view(one.op)) pins.insert(pin_of(one));
    for (const Value* input : one.inputs) {
      if (input != nullptr && input->producer != nullptr && seen.insert(input).second)
        covered.push_back(input->producer);
    }
  }
  return pins.size() > 2;
}

Value* first_replacement(Builder& b, Node& node, const PinOf& pin_of, Groups groups) {
  if (node.outputs.size() != 1 || !node.defines.empty() || !subgraphs(node.op).empty()) return nullptr;
  b.insert_before(node.position);
  b.origins = node.origins;
  for (const std::span<const Rule> rules : groups) {
    for (const Rule& rule : rules) {
      try {
        const auto first_new_node = static_cast<int>(b.graph().node_id_limit());
        Value* replacement = rule.apply(b, node);
        if (replacement == nullptr) continue;
        // Its readers' types were inferred from the old sizes, which may be equal without being provably so.
        replacement = reshape(b, replacement, node.output()->shape());
        if (!pin_of || !merges_pins(b.graph(), node, first_new_node, pin_of)) return replacement;
        if (replacement->producer != nullptr) b.graph().remove_if_unused(replacement->producer, [](const Node&) {});
      } catch (const Error& error) {
        fail(error.status(), "{}: {} (in the rule {})", b.module().describe(node), error.what(), rule.name);
      }
    }
  }
  return nullptr;
}

bool sweep(Builder& b, const PinOf& pin_of, Groups groups) {
  Graph& graph = b.graph();
  bool changed = false;
  for (auto position = graph.nodes.begin(); position != graph.nodes.end();) {
    Node& node = *position;
    const auto first_new_node = static_cast<int>(graph.node_id_limit());
    Value* replacement = first_replacement(b, node, pin_of, groups);
    ++position;
    if (replacement == nullptr) continue;
    replace(graph, node, replacement, first_new_node);
    changed = true;
    while (position != graph.nodes.begin() && std::prev(position)->id >= first_new_node) --position;
  }
  return changed;
}

// Until none has anything to do.
void apply_rules(Module& module, Graph& graph, const PinOf& pin_of, Groups groups) {
  Builder builder(module, graph);
  do {
    graph.remove_unused();
  } while (sweep(builder, pin_of, groups));
}

}  // namespace

void optimize(Module& module, const PinOf& pin_of) {
  for_each_graph(module.graph, [&](Graph& graph) {
    // Patterns are found before transposes move through them.
    apply_rules(module, graph, pin_of,
                {simplify_rules(), activation_rules(), normalization_rules(), softmax_rules(), attention_rules()});
    apply_rules(module, graph, pin_of, {simplify_rules(), half_float_rules(), layout_rules(), product_rules()});
    apply_rules(module, graph, pin_of, {quantized_rules(), transposed_rules(), product_rules(), normalization_rules()});
    apply_rules(module, graph, pin_of, {window_rules()});
  });
}

void optimize_for_device(Module& module, const PinOf& pin_of) {
  for_each_graph(module.graph, [&](Graph& graph) {
    merge_projections(module, graph, pin_of);
    apply_rules(module, graph, pin_of, {device_rules()});
  });
}

void lower_movement(Module& module, const PinOf& pin_of) {
  for_each_graph(module.graph, [&](Graph& graph) {
    // Every movement has to become a Copy. Counted as outputs for a while, the values between pins stay as they are.
    for (Node& node : graph.nodes) {
      for (Value* input : node.inputs) {
        if (pin_of && input != nullptr && input->producer != nullptr && pin_of(*input->producer) != pin_of(node))
          ++input->output_uses;
      }
    }
    apply_rules(module, graph, {}, {in_place_rules()});
    apply_rules(module, graph, {}, {copy_rules()});
    if (!pin_of) return;
    for (Value& value : graph.values()) value.output_uses = 0;
    for (Value* output : graph.outputs()) ++output->output_uses;
    graph.remove_unused();
  });
}

}  // namespace proa
