// Tuning and schedulers for C++. <proa/schedule.h> describes them.
#pragma once

#include <proa/schedule.h>

#include <proa/proa.hpp>

namespace proa {
inline namespace v1 {

using Tuning = Handle<proa_tuning, proa_tuning_free>;

inline Tuning tune(const proa_tune_request& request) {
  proa_tuning* tuning = nullptr;
  check(proa_tune(&request, &tuning));
  return Tuning(tuning);
}

class Scheduler {
 public:
  virtual ~Scheduler() = default;
  // The index of the offer to take.
  virtual size_t choose(std::span<const proa_offer> offers) noexcept = 0;
};

// The scheduler is borrowed while models load with these options.
inline void set_scheduler(Options& options, Scheduler& scheduler) {
  const auto choose = [](void* self, const proa_offer* offers, size_t count) {
    return static_cast<Scheduler*>(self)->choose({offers, count});
  };
  check(proa_options_set_scheduler(options.get(), choose, &scheduler));
}

}  // namespace v1
}  // namespace proa
