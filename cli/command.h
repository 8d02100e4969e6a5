// A command describes its flags as data, so that only main.cpp pays for compiling the parser.
#pragma once

#include <memory>
#include <string>
#include <variant>
#include <vector>

namespace proa::cli {

enum class Exit { success = 0, failure = 1, usage = 2, finding = 3 };

struct Flag {
  std::string names;       // such as "-i,--input"; without a dash, a required positional argument
  std::string value_name;  // such as "NAME=FILE"
  std::string help;
  std::variant<bool*, int*, double*, std::string*, std::vector<double>*, std::vector<std::string>*> target;
};

class Command {
 public:
  Command(const char* name, const char* help) : name(name), help(help) {}
  Command(const Command&) = delete;  // the flags point into the command
  virtual ~Command() = default;
  virtual Exit run() = 0;

  const char* name;
  const char* help;
  std::vector<Flag> flags;
};

std::unique_ptr<Command> make_run_command();
std::unique_ptr<Command> make_inspect_command();
std::unique_ptr<Command> make_bench_command();
std::unique_ptr<Command> make_profile_command();
std::unique_ptr<Command> make_compare_command();
std::unique_ptr<Command> make_tune_command();
std::unique_ptr<Command> make_backends_command();

}  // namespace proa::cli
