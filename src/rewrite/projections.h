#pragma once

#include "rewrite/rewrite.h"

namespace proa {

// Makes one product of those that give an Attention its queries, keys and values.
void merge_projections(Module& module, Graph& graph, const PinOf& pin_of);

}  // namespace proa
