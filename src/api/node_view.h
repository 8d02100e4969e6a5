#pragma once

// A node as an application's operator or back end sees it.

#include "ir/ops/custom.h"
#include "proa/extend.h"

struct proa_error {
  proa_status status;
  std::string message;
};

namespace proa {

// They point into `attributes`.
std::vector<proa_attribute> view_attributes(const NamedAttributes& attributes);
proa_tensor view_operand(const CustomOperator::Operand& operand);

// Frees an error that the application's code returned, and throws it.
void check_callback(proa_error* result);

// For when not even an error can be allocated. It is never freed.
proa_error* out_of_memory_error();

}  // namespace proa
