#include "plan/dataflow.h"

#include <unordered_map>
#include <utility>

#include "plan/program.h"

namespace proa {

Dataflow::Dataflow(const Segment& segment)
    : successors(segment.steps.size()),
      predecessor_counts(segment.steps.size()),
      finished_(segment.steps.size()),
      used_(segment.temporaries.size()) {
  std::unordered_map<Slot, size_t> temporary_of;
  for (size_t index = 0; index < used_.size(); ++index) {
    temporary_of[segment.temporaries[index].slot] = index;
    if (segment.temporaries[index].last == std::ssize(segment.steps)) used_[index].fill(INT32_MAX);
  }
  std::unordered_map<Slot, int> writer_of;
  std::vector<size_t> lane_of(segment.steps.size());
  Clock lane_ends = {};
  int last_on_device = -1;
  for (int step = 0; step < std::ssize(segment.steps); ++step) {
    Clock& finished = finished_[step];
    const auto wait_for = [&](int earlier) {
      if (earlier < 0 || finished[lane_of[earlier]] > earlier) return;
      successors[earlier].push_back(step);
      ++predecessor_counts[step];
      std::ranges::transform(finished, finished_[earlier], finished.begin(), std::ranges::max);
      finished[lane_of[earlier]] = earlier + 1;
    };
    const Step& work = *segment.steps[step].step;
    const auto slots = std::span(segment.arguments)
                           .subspan(segment.steps[step].first_argument, work.inputs.size() + work.outputs().size());
    for (const Slot slot : slots.first(work.inputs.size())) wait_for(writer_of.try_emplace(slot, -1).first->second);
    // A context's device queues take one run at a time.
    if (!work.parts.empty()) wait_for(std::exchange(last_on_device, step));

    // It goes on in the latest lane that it waits for anyway, or else in the one that was left the longest.
    size_t lane = std::ranges::min_element(lane_ends) - lane_ends.begin();
    for (size_t other = 0; other < kLanes; ++other) {
      if (finished[other] == lane_ends[other] && lane_ends[other] > lane_ends[lane]) lane = other;
    }
    wait_for(lane_ends[lane] - 1);
    lane_of[step] = lane;
    lane_ends[lane] = step + 1;

    for (const Slot slot : slots.subspan(work.inputs.size())) writer_of[slot] = step;
    for (const Slot slot : slots) {
      const auto found = temporary_of.find(slot);
      if (found != temporary_of.end()) used_[found->second][lane] = std::max(used_[found->second][lane], step + 1);
    }
  }
}

std::vector<float> Dataflow::rank(std::span<const float> costs) const {
  std::vector<float> ranks(costs.size());
  for (size_t step = costs.size(); step-- > 0;) {
    for (const int successor : successors[step]) ranks[step] = std::max(ranks[step], ranks[successor]);
    ranks[step] += costs[step];
  }
  return ranks;
}

bool Dataflow::is_dead(size_t temporary, int step) const {
  return std::ranges::equal(used_[temporary], finished_[step], std::less_equal());
}

size_t DataflowArena::place(size_t bytes, size_t temporary, int step) {
  if (bytes == 0) return 0;
  bytes = align_up(bytes);
  // Among very many, only the highest are searched.
  constexpr int kMostSearched = 256;
  const auto first = std::ssize(tenants_) > kMostSearched ? std::prev(tenants_.end(), kMostSearched) : tenants_.begin();
  size_t offset = first == tenants_.begin() ? 0 : std::prev(first)->first;
  for (auto range = first; range != tenants_.end(); ++range) {
    const auto [end, tenant] = *range;
    if (!dataflow_.is_dead(tenant, step)) {
      offset = end;
    } else if (end >= offset + bytes) {
      break;
    }
  }
  // Whoever finds the new tenant dead comes after the old ones too.
  tenants_.erase(tenants_.upper_bound(offset), tenants_.upper_bound(offset + bytes));
  tenants_[offset + bytes] = temporary;
  return offset;
}

}  // namespace proa
