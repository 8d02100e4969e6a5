#pragma once

#include <algorithm>
#include <vector>

namespace proa {

// Steps are gathered into runs, each in one place, which follow one another. Place() is the host.
template <class Place>
struct RunOrder {
  std::vector<Place> places = {Place()};
  size_t barrier = 0;  // the run of the last control step, which nothing passes, as it may define sizes

  // The earliest run that can take a step whose inputs are all there by run `ready`.
  size_t add(Place place, size_t ready, bool is_control) {
    size_t run = is_control ? places.size() - 1 : std::max(ready, barrier);
    while (run < places.size() && places[run] != place) ++run;
    if (run == places.size()) places.push_back(place);
    if (is_control) barrier = run;
    return run;
  }
};

}  // namespace proa
