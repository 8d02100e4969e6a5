#include "rewrite/projections.h"

#include "ir/build.h"
#include "ir/ops/attention.h"
#include "ir/ops/matmul.h"

namespace proa {
namespace {

// The product with fixed weights that only this operand of an Attention reads.
Node* projection_of(const Value* operand) {
  while (operand->sole_user() != nullptr && operand->made_by<Reshape>() != nullptr)
    operand = operand->producer->inputs[0];
  if (operand->sole_user() == nullptr || operand->made_by<MatMul>() == nullptr) return nullptr;
  Node* product = operand->producer;
  const Value* weights = product->inputs[kWeights];
  const Value* bias = product->input(kBias);
  const bool is_fixed = weights->is_constant() && weights->rank() == 2 && weights->sole_user() != nullptr &&
                        (bias == nullptr || (bias->is_constant() && bias->shape() == SymShape{operand->dim(-1)}));
  return is_fixed ? product : nullptr;
}

bool are_alike(const Node& a, const Node& b) {
  const MatMul& first = *a.op.as<MatMul>();
  const MatMul& second = *b.op.as<MatMul>();
  return a.inputs[kData] == b.inputs[kData] && first.transpose_a == second.transpose_a &&
         first.transpose_b == second.transpose_b && (a.input(kBias) == nullptr) == (b.input(kBias) == nullptr);
}

// `products` are in the graph's order.
void merge(Builder& b, std::span<Node* const> products) {
  const Node& first = *products[0];
  b.insert_before(first.position);
  b.origins.clear();
  Values weights;
  Values biases;
  for (const Node* product : products) {
    weights.push_back(product->inputs[kWeights]);
    if (product->input(kBias) != nullptr) biases.push_back(product->inputs[kBias]);
    b.origins.insert(b.origins.end(), product->origins.begin(), product->origins.end());
  }
  Value* all = b.emit(first.op, {first.inputs[kData], concat(b, weights, first.op.as<MatMul>()->transpose_b ? 0 : 1),
                                 biases.empty() ? nullptr : concat(b, biases, 0)});
  std::vector<Slice::Axis> axes = whole_axes(all);
  axes.back().count = 0;
  for (const Node* product : products) {
    axes.back() = {axes.back().start + axes.back().count, product->output()->dim(-1)};
    b.origins = product->origins;
    b.graph().replace_uses(product->output(), slice(b, all, axes));
  }
}

}  // namespace

void merge_projections(Module& module, Graph& graph, const PinOf& pin_of) {
  std::vector<size_t> place(graph.node_id_limit());
  std::vector<const Node*> attentions;
  size_t count = 0;
  for (const Node& node : graph.nodes) {
    place[node.id] = count++;
    if (node.op.as<Attention>() != nullptr) attentions.push_back(&node);
  }
  Builder builder(module, graph);
  for (const Node* attention : attentions) {
    std::array<Node*, 3> products = {};
    std::ranges::transform(std::span(attention->inputs).first(3), products.begin(), projection_of);
    const auto fits = [&](const Node* product) {
      return product != nullptr && are_alike(*product, *products[0]) &&
             (!pin_of || pin_of(*product) == pin_of(*attention));
    };
    if (!std::ranges::all_of(products, fits) || products[0] == products[1] || products[0] == products[2] ||
        products[1] == products[2])
      continue;
    std::ranges::sort(products, {}, [&](const Node* product) { return place[product->id]; });
    merge(builder, products);
  }
  graph.remove_unused();
}

}  // namespace proa
