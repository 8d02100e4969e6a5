#pragma once

#include "ir/effort.h"

namespace proa {

// Rough speeds of a back end, in nanoseconds, for estimates.
struct Rates {
  double per_step;
  double per_mac;
  double per_integer_mac;
  double per_byte;

  // Without `per_step`.
  double time_of(const Effort& effort) const {
    return static_cast<double>(effort.macs) * (effort.integer ? per_integer_mac : per_mac) +
           static_cast<double>(effort.bytes) * per_byte;
  }
};

}  // namespace proa
