#pragma once

#include "import/tflite/operation.h"

namespace proa::tflite {

// Each of these tables ends the file of the same name in ops/. To add an operator, add its line to one of them.
Lowerings control_lowerings();
Lowerings convolution_lowerings();
Lowerings detection_lowerings();
Lowerings elementwise_lowerings();
Lowerings image_lowerings();
Lowerings indexing_lowerings();
Lowerings movement_lowerings();
Lowerings padding_lowerings();
Lowerings random_lowerings();
Lowerings recurrent_lowerings();
Lowerings reduction_lowerings();

// For an operator that the application defines.
extern const Lowering kCustomLowering;

// Null where the operator is not supported.
const Lowering* find_lowering(const OperatorCode& code);

inline constexpr std::string_view kAssignVariable = "ASSIGN_VARIABLE";
inline constexpr std::string_view kCallOnce = "CALL_ONCE";
// The variable that counts the draws of random operators.
inline constexpr const char* kRandomCounter = "random";
bool draws_random_numbers(std::string_view name);
// The fields of an operator's options that name subgraphs.
std::vector<int> subgraph_fields(std::string_view name);

}  // namespace proa::tflite
