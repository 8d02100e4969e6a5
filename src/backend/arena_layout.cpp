#include "backend/arena_layout.h"

#include <algorithm>
#include <cstdlib>

#include "core/memory.h"

namespace proa {

size_t ArenaLayout::place(size_t bytes, int first, int last) {
  bytes = align_up(bytes);
  std::erase_if(live_, [&](const Block& block) { return block.last < first; });
  if (live_.size() > kMostBlocks) merge_two();
  size_t offset = 0;
  auto next = live_.begin();
  for (; next != live_.end() && next->begin < offset + bytes; ++next) offset = next->end;
  live_.insert(next, {offset, offset + bytes, last});
  bytes_ = std::max(bytes_, offset + bytes);
  return offset;
}

void ArenaLayout::merge_two() {
  const auto difference = [](auto block) { return std::abs(block[0].last - block[1].last); };
  auto best = live_.begin();
  for (auto block = best; block + 1 != live_.end() && difference(best) > 0; ++block) {
    if (difference(block) < difference(best)) best = block;
  }
  *best = {best[0].begin, best[1].end, std::max(best[0].last, best[1].last)};
  live_.erase(best + 1);
}

}  // namespace proa
