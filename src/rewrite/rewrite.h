#pragma once

#include <functional>

#include "ir/module.h"

namespace proa {

// Tells to whom a node is pinned, or gives null. Nodes that are pinned apart are never merged.
using PinOf = std::function<const void*(const Node&)>;

// Simplifies and fuses every graph of the module, for any device.
void optimize(Module& module, const PinOf& pin_of = {});

// Trades a little more work for fewer kernels and wider reads, which pays on a GPU.
void optimize_for_device(Module& module, const PinOf& pin_of = {});

// Turns the movement operators into Copy, the only one that back ends need to know.
void lower_movement(Module& module, const PinOf& pin_of = {});

}  // namespace proa
