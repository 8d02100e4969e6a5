#pragma once

#include <cstddef>
#include <vector>

namespace proa {

// Places buffers, in the order that they are first written, each at the lowest offset clear of those still alive.
// Reusing low offsets first also keeps a run in the cache.
class ArenaLayout {
 public:
  // The buffer lives during steps [first, last]. Returns its offset.
  size_t place(size_t bytes, int first, int last);
  size_t bytes() const { return bytes_; }

 private:
  struct Block {
    size_t begin;
    size_t end;
    int last;
  };
  // With more, the two neighbours whose lives end closest together count as one, which bounds the cost of a search.
  static constexpr size_t kMostBlocks = 256;
  void merge_two();

  std::vector<Block> live_;  // by offset
  size_t bytes_ = 0;
};

}  // namespace proa
