#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace proa {

// docs/reliability.md says what each bounds.
struct Limits {
  // Reading recurses, and at this depth still fits a small thread's stack.
  static constexpr int64_t kMostNesting = 128;

  std::optional<int64_t> memory = {};  // unless it is set, what the system allows
  int64_t nodes = 1'000'000;
  int64_t nesting = 64;
  int64_t folding = int64_t{1} << 30;
  int64_t unzipped = int64_t{4} << 30;

  // Throws Status::out_of_memory if `what` takes too much.
  void check_memory(uint64_t bytes, std::string_view what) const {
    // Finding the system's limit takes longer than loading a small model.
    constexpr int64_t kSurelyAllowed = int64_t{16} << 20;
    if (bytes > static_cast<uint64_t>(memory.value_or(kSurelyAllowed))) check_large(bytes, what);
  }
  void check_nesting(int64_t depth) const;

 private:
  void check_large(uint64_t bytes, std::string_view what) const;
};

// The least of the machine's memory and the limits of this process's cgroups. `root` stands for "/".
int64_t system_memory_limit(const std::string& root = "/");

// What is left of the limits while one model loads. The `add` functions throw once one is passed.
class LoadBudget {
 public:
  Limits limits;

  // What the model's files hold, or unzip to.
  void add_file(uint64_t bytes);
  // Tensors that take no room in a file: sparse ones and variables.
  void add_implied(uint64_t bytes);
  // Nodes of the file, each time that one is lowered.
  void add_nodes(int64_t count);
  void add_primitive();
  // Whether so many more bytes and multiplications may be computed while loading.
  bool take_folding(double work);

 private:
  uint64_t file_bytes_ = 0;
  uint64_t implied_bytes_ = 0;
  int64_t nodes_ = 0;
  int64_t primitives_ = 0;
  double folded_ = 0;
};

}  // namespace proa
