#pragma once

#include <map>
#include <optional>
#include <string_view>
#include <variant>

#include "core/mapped_file.h"
#include "ir/attributes.h"

namespace proa::tflite {

// The numbers, booleans and strings of a FlexBuffers map, in which custom operators keep their options.
class FlexMap {
 public:
  using Number = std::variant<int64_t, double>;

  explicit FlexMap(Bytes bytes);

  std::optional<double> find(std::string_view key) const;
  // These throw where the key is missing and has no default.
  float real(std::string_view key) const;
  int32_t integer(std::string_view key, std::optional<int32_t> absent = {}) const;

  NamedAttributes attributes() const;

 private:
  std::map<std::string_view, Number> numbers_;
  std::map<std::string_view, std::string_view> texts_;
};

}  // namespace proa::tflite
