#pragma once

#include <map>

#include "ir/module.h"

namespace proa {

// Turns each pair of (output name, input name) into a state, which the caller no longer sees or supplies.
//
// It starts as the input's default value, or else as zeros. A free size is 0 at first if a run adds to it or its name
// holds "past", as in a key-value cache; otherwise it follows the input size of the same name, or else the first
// input's free leading size, or else it is 1.
void feed_back(Module& module, const std::map<std::string, std::string>& output_to_input);

}  // namespace proa
