// The model's path and the library's options, as flags.
#pragma once

#include <map>
#include <proa/proa.hpp>

#include "command.h"

namespace proa::cli {

// Values of the library's options, by name.
using Settings = std::multimap<std::string, std::string>;

class ModelFlags {
 public:
  explicit ModelFlags(std::vector<Flag>& flags);

  const std::string& path() const { return path_; }
  // What the flags give for an option of the library.
  std::vector<std::string> values(std::string_view option) const;
  // `changes` replace the flags' options of the same names.
  Options options(const Settings& changes = {}) const;
  Model load(const Settings& changes = {}) const;

 private:
  std::string path_;
  std::vector<std::vector<std::string>> values_;  // of each option, in the library's order
};

}  // namespace proa::cli
