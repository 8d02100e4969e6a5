#pragma once

#include "import/onnx/call.h"

namespace proa::onnx {

inline constexpr std::string_view kMicrosoft = "com.microsoft";
inline constexpr int kNewestOpset = 29;

// One meaning of an operator. It holds from opset `since` until the operator's next mapping.
struct Mapping {
  constexpr Mapping(std::string_view op, int since, Value* (*lower)(const Call&), std::string_view domain = "")
      : op(op), domain(domain), since(since), to_tensor(lower) {}
  constexpr Mapping(std::string_view op, int since, Values (*lower)(const Call&), std::string_view domain = "")
      : op(op), domain(domain), since(since), to_tensors(lower) {}
  constexpr Mapping(std::string_view op, int since, Items (*lower)(const Call&), std::string_view domain = "")
      : op(op), domain(domain), since(since), to_items(lower) {}

  std::string_view op;
  std::string_view domain;
  int since;
  // One of these is set.
  Value* (*to_tensor)(const Call&) = nullptr;
  Values (*to_tensors)(const Call&) = nullptr;
  Items (*to_items)(const Call&) = nullptr;
};
using Mappings = std::span<const Mapping>;

// Sorted by domain, operator and opset.
std::span<const Mapping* const> all_mappings();
// Null where there is none.
const Mapping* find_mapping(std::string_view domain, std::string_view op, int64_t opset);

// The tables at the ends of the files in ops/.
Mappings attention_mappings();
Mappings control_mappings();
Mappings elementwise_mappings();
Mappings indexing_mappings();
Mappings linear_mappings();
Mappings loss_mappings();
Mappings ngram_mappings();
Mappings normalization_mappings();
Mappings packed_mappings();
Mappings quantization_mappings();
Mappings random_mappings();
Mappings recurrent_mappings();
Mappings reduction_mappings();
Mappings resize_mappings();
Mappings sampling_mappings();
Mappings sequence_mappings();
Mappings shape_mappings();
Mappings signal_mappings();
Mappings transformer_mappings();
Mappings window_mappings();

}  // namespace proa::onnx
