#pragma once

#include <map>

#include "backend/backend.h"
#include "ir/module.h"

namespace proa {

using BackendsByName = std::map<std::string, const Backend*>;

// The user's choice of back end for nodes of their file.
class Pins {
 public:
  Pins() = default;
  // Keys, from the weakest: "*", an operator type, a node's "#index", its name. Values name one of `backends`.
  Pins(const Module& module, const std::map<std::string, std::string>& place, const BackendsByName& backends);

  bool empty() const { return by_origin_.empty(); }
  // Null where the node is free.
  const Backend* of(const Node& node) const;

 private:
  struct Pin {
    const Backend* backend = nullptr;
    int strength = 0;
  };
  std::vector<Pin> by_origin_;
};

}  // namespace proa
