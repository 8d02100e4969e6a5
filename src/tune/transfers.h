#pragma once

#include "schedule/timings.h"

namespace proa {

// Times an empty run on the back end's device, and copies of several sizes each way.
void time_transfers(const Backend& backend, Timings& timings);

}  // namespace proa
