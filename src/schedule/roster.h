#pragma once

#include "schedule/pins.h"

namespace proa {

// Who may run a model's nodes.
struct Roster {
  std::vector<const Backend*> named;              // in the user's order; these compete
  std::vector<const Backend*> last_resorts = {};  // on the host, for what the others do not offer
  Pins pins = {};
  int threads = 1;
  bool allows_fp16 = false;
};

}  // namespace proa
