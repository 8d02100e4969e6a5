#pragma once

#include <variant>

#include "ir/op.h"

namespace proa {

struct NamedAttribute {
  std::string name;
  std::variant<int64_t, double, std::string, std::vector<int64_t>, std::vector<double>> value;
};
using NamedAttributes = std::vector<NamedAttribute>;

// All of an operator's attributes that bear on its time; for those that docs/extending.md lists, all that it has.
// A size that is not fixed is -1.
NamedAttributes attributes_of(const Op& op);

// Such as "Softmax axis=1 log=0".
std::string to_string(const Op& op);

}  // namespace proa
