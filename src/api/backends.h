#pragma once

#include "api/options.h"
#include "schedule/roster.h"

namespace proa {

// Starts the back ends that the options name and the last resorts, which `owned` then holds.
Roster make_roster(const Module& module, const Options& options, std::vector<std::unique_ptr<Backend>>& owned);

struct BackendInfo {
  std::string name;  // as the option `backends` takes it
  bool available;
  std::string description;  // what it runs on, or why it is unavailable
};
// Loads the plug-ins and starts their devices.
std::vector<BackendInfo> list_backends();

}  // namespace proa
