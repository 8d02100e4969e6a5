#include "api/node_view.h"

namespace proa {
namespace {

struct AttributeViewer {
  const char* name;
  using View = proa_attribute;
  View operator()(const int64_t& value) const { return {name, PROA_ATTRIBUTE_INTEGER, 1, &value, nullptr, nullptr}; }
  View operator()(const double& value) const { return {name, PROA_ATTRIBUTE_REAL, 1, nullptr, &value, nullptr}; }
  View operator()(const std::string& text) const {
    return {name, PROA_ATTRIBUTE_TEXT, text.size(), nullptr, nullptr, text.c_str()};
  }
  View operator()(const std::vector<int64_t>& list) const {
    return {name, PROA_ATTRIBUTE_INTEGERS, list.size(), list.data(), nullptr, nullptr};
  }
  View operator()(const std::vector<double>& list) const {
    return {name, PROA_ATTRIBUTE_REALS, list.size(), nullptr, list.data(), nullptr};
  }
};

}  // namespace

std::vector<proa_attribute> view_attributes(const NamedAttributes& attributes) {
  std::vector<proa_attribute> views;
  for (const auto& [name, value] : attributes) views.push_back(std::visit(AttributeViewer{name.c_str()}, value));
  return views;
}

proa_tensor view_operand(const CustomOperator::Operand& operand) {
  const auto& [dtype, shape, data] = operand;
  proa_tensor view = {
      data, data != nullptr ? byte_size(dtype, shape.count()) : 0, static_cast<proa_dtype>(dtype), shape.rank(), {}};
  std::ranges::copy(shape, view.shape);
  return view;
}

void check_callback(proa_error* result) {
  if (result == nullptr) return;
  if (result == out_of_memory_error()) throw std::bad_alloc();
  const std::unique_ptr<proa_error> error(result);
  throw Error(static_cast<Status>(error->status), error->message);
}

proa_error* out_of_memory_error() {
  // The text fits a string's own storage.
  static proa_error error = {PROA_OUT_OF_MEMORY, "out of memory"};
  return &error;
}

}  // namespace proa
