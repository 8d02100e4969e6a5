#pragma once

#include <span>

#include "import/import.h"

namespace proa {

class Scheduler;

struct Options {
  int threads = 0;  // 0: as many as are available
  std::vector<std::string> backends;
  std::map<std::string, std::string> place;
  std::map<std::string, std::string> state;
  bool rewrites = true;
  bool cut = false;
  std::optional<bool> dataflow;  // unless it is set, the schedule decides
  std::string timings;
  std::shared_ptr<Scheduler> scheduler;
  bool allows_fp16 = false;
  bool pins_threads = false;
  int queue_limit = 1024;
  std::string isa;
  ImportOptions import;
};

struct OptionDefinition {
  // The values match proa_option_kind.
  enum class Kind : uint8_t { single, list, map };
  const char* name;
  const char* help;
  Kind kind;
  void (*apply)(Options& options, const std::string& key, const std::string& value);
};

std::span<const OptionDefinition> option_definitions();

// Options as a caller gives them, by name and as text. Each is checked when it is set.
class OptionSettings {
 public:
  void set(std::string_view name, const std::string& value);
  void set_entry(std::string_view name, const std::string& key, const std::string& value);
  // For the options that are not text.
  Options& objects() { return options_; }
  // Takes what was not set from the environment, where lists are split at commas and maps at semicolons.
  Options resolve() const;

 private:
  void apply(const OptionDefinition& option, const std::string& key, const std::string& value);

  Options options_;
  std::vector<const OptionDefinition*> given_;
};

}  // namespace proa
