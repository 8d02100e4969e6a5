#include "import/onnx/mappings.h"

#include <tuple>

namespace proa::onnx {
namespace {

using Key = std::tuple<std::string_view, std::string_view, int64_t>;

Key key_of(const Mapping* mapping) { return {mapping->domain, mapping->op, mapping->since}; }

std::vector<const Mapping*> collect() {
  std::vector<const Mapping*> all;
  for (const Mappings table :
       {attention_mappings(), control_mappings(),      elementwise_mappings(), indexing_mappings(),
        linear_mappings(),    loss_mappings(),         ngram_mappings(),       normalization_mappings(),
        packed_mappings(),    quantization_mappings(), random_mappings(),      recurrent_mappings(),
        reduction_mappings(), resize_mappings(),       sampling_mappings(),    sequence_mappings(),
        shape_mappings(),     signal_mappings(),       transformer_mappings(), window_mappings()}) {
    for (const Mapping& mapping : table) all.push_back(&mapping);
  }
  std::ranges::sort(all, {}, key_of);
  return all;
}

}  // namespace

std::span<const Mapping* const> all_mappings() {
  static const std::vector<const Mapping*> all = collect();
  return all;
}

const Mapping* find_mapping(std::string_view domain, std::string_view op, int64_t opset) {
  if (opset > kNewestOpset) return nullptr;
  const auto all = all_mappings();
  const auto after = std::ranges::upper_bound(all, Key(domain, op, opset), {}, key_of);
  if (after == all.begin()) return nullptr;
  const Mapping* found = *std::prev(after);
  return found->domain == domain && found->op == op ? found : nullptr;
}

}  // namespace proa::onnx
