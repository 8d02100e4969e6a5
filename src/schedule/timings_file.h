#pragma once

#include "schedule/timings.h"

// The format is in docs/scheduling.md.
namespace proa {

Timings read_timings(const std::string& path);

// Merges `added` into the file, which is made if it is absent, and returns all that it then holds. Readers see the old
// file or the new one, and other writers wait their turn.
Timings add_to_timings_file(const std::string& path, const Timings& added);

}  // namespace proa
