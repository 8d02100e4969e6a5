#pragma once

#include "ir/build.h"

namespace proa {

// Looks at a node with one output and at what feeds it. Returns a value to use in place of that output, built with
// the builder, or null, in which case it has built nothing. What is left unused goes away by itself.
struct Rule {
  std::string_view name;
  Value* (*apply)(Builder& b, Node& node);
};

std::span<const Rule> simplify_rules();
std::span<const Rule> activation_rules();
std::span<const Rule> normalization_rules();
std::span<const Rule> softmax_rules();
std::span<const Rule> half_float_rules();
std::span<const Rule> layout_rules();
std::span<const Rule> product_rules();
std::span<const Rule> transposed_rules();
std::span<const Rule> window_rules();
std::span<const Rule> attention_rules();
std::span<const Rule> quantized_rules();
std::span<const Rule> device_rules();
std::span<const Rule> in_place_rules();
std::span<const Rule> copy_rules();

}  // namespace proa
