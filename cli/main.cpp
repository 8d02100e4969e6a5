#include <CLI/CLI.hpp>
#include <cstdio>

#include "command.h"
#include "text.h"

namespace proa::cli {
namespace {

std::vector<std::unique_ptr<Command>> make_commands() {
  std::vector<std::unique_ptr<Command>> commands;
  for (const auto make : {make_run_command, make_inspect_command, make_bench_command, make_profile_command,
                          make_compare_command, make_tune_command, make_backends_command})
    commands.push_back(make());
  return commands;
}

template <class T>
void add_flag(CLI::App& parser, const Flag& flag, T& target) {
  if constexpr (std::is_same_v<T, bool>) {
    parser.add_flag(flag.names, target, flag.help);
  } else {
    CLI::Option* option = parser.add_option(flag.names, target, flag.help);
    option->type_name(flag.value_name)->allow_extra_args(false)->required(!flag.names.starts_with('-'));
    if constexpr (std::is_same_v<T, std::vector<double>>) option->delimiter(',');
  }
}

// CLI11 only says that something was not expected; this also suggests the nearest name.
void check_leftovers(CLI::App& parser) {
  const std::vector<std::string> leftovers = parser.remaining();
  if (leftovers.empty()) return;
  const std::string& given = leftovers[0];
  std::vector<std::string> known;
  if (given.starts_with('-')) {
    for (const CLI::Option* option : parser.get_options()) {
      for (const std::string& name : option->get_lnames()) known.push_back("--" + name);
    }
    throw CLI::ValidationError(unknown_name("option", given.substr(0, given.find('=')), known));
  }
  for (const CLI::App* command : parser.get_subcommands({})) known.push_back(command->get_name());
  throw CLI::ValidationError(known.empty() ? "unexpected argument " + quote(given)
                                           : unknown_name("command", given, known));
}

Exit parse_and_run(int argc, char** argv) {
  CLI::App parser("Proa runs ONNX, TFLite, circle and nnpackage models.", "proa");
  parser.set_version_flag("--version", std::string("proa ") + proa_version());
  parser.allow_extras()->require_subcommand(0, 1);
  const auto commands = make_commands();
  for (const auto& command : commands) {
    CLI::App* subparser = parser.add_subcommand(command->name, command->help);
    for (const Flag& flag : command->flags) {
      std::visit([&](auto* target) { add_flag(*subparser, flag, *target); }, flag.target);
    }
  }
  try {
    parser.parse(argc, argv);
    check_leftovers(parser);
    for (const auto& command : commands) {
      if (!parser.got_subcommand(command->name)) continue;
      check_leftovers(*parser.get_subcommand(command->name));
      return command->run();
    }
  } catch (const CLI::Success& request) {
    return Exit(parser.exit(request));
  } catch (const CLI::ParseError& error) {
    fmt::print(stderr, "proa: {} (see --help)\n", error.what());
    return Exit::usage;
  }
  fmt::print(stderr, "{}", parser.help());
  return Exit::usage;
}

}  // namespace
}  // namespace proa::cli

int main(int argc, char** argv) {
  using proa::cli::Exit;
  try {
    const Exit result = proa::cli::parse_and_run(argc, argv);
    if (std::fflush(stdout) != 0) throw std::runtime_error("cannot write to standard output");
    return int(result);
  } catch (const std::bad_alloc&) {
    std::fputs("proa: out of memory\n", stderr);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "proa: %s\n", error.what());
  }
  return int(Exit::failure);
}
