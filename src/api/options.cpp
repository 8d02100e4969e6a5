#include "api/options.h"

#include <charconv>
#include <sstream>

#include "core/text.h"
#include "core/thread_pool.h"

namespace proa {
namespace {

using Kind = OptionDefinition::Kind;
using Text = const std::string&;

template <class T>
T parse_number(Text text, T low, T high) {
  T value = 0;
  const auto [end, problem] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (problem != std::errc() || end != text.data() + text.size() || value < low || value > high) {
    fail(Status::invalid_argument, "expected a whole number from {} to {}, got {}", low, high, quote(text));
  }
  return value;
}

bool parse_switch(Text text) {
  if (text == "on" || text == "true" || text == "True" || text == "1") return true;
  if (text == "off" || text == "false" || text == "False" || text == "0") return false;
  fail(Status::invalid_argument, R"(expected "on" or "off", got {})", quote(text));
}

ptrdiff_t parse_choice(std::string_view what, Text text, const std::vector<std::string>& choices) {
  const auto found = std::ranges::find(choices, text);
  if (found == choices.end()) throw Error(Status::invalid_argument, unknown_name_message(what, text, choices));
  return found - choices.begin();
}

std::vector<std::string> split(Text text, char separator) {
  std::vector<std::string> items;
  std::istringstream stream(text);
  for (std::string item; std::getline(stream >> std::ws, item, separator);) items.push_back(item);
  return items;
}

std::vector<int64_t> parse_shape(Text text) {
  std::vector<int64_t> shape;
  for (Text size : split(text, ',')) shape.push_back(parse_number<int64_t>(size, -1, SizeTable::kLargestSize));
  return shape;
}

// With an optional K, M, G or T, for powers of 1024.
int64_t parse_amount(std::string text, int64_t most) {
  const size_t power =
      text.empty() ? 0 : std::string_view("KMGT").find(static_cast<char>(std::toupper(text.back()))) + 1;
  if (power > 0) text.pop_back();
  return parse_number<int64_t>(text, 0, most >> (10 * power)) << (10 * power);
}

void set_limit(Limits& limits, Text name, Text value) {
  constexpr int64_t kMost = int64_t{1} << 60;
  switch (parse_choice("limit", name, {"memory", "nodes", "nesting", "folding", "unzipped"})) {
    case 0: limits.memory = parse_amount(value, kMost); break;
    case 1: limits.nodes = parse_amount(value, INT32_MAX / 16); break;
    case 2: limits.nesting = parse_amount(value, Limits::kMostNesting); break;
    case 3: limits.folding = parse_amount(value, kMost); break;
    default: limits.unzipped = parse_amount(value, kMost);
  }
}

constexpr auto kOptions = std::to_array<OptionDefinition>({
    {"threads", "Threads for one run. Default: what the affinity mask and the cgroup's quota allow", Kind::single,
     [](Options& to, Text, Text value) { to.threads = parse_number(value, 1, Team::kMostThreads); }},
    {"backends",
     "The back ends to choose from, or a library's path. Default: cpu. What they lack runs on cpu or reference",
     Kind::list,
     [](Options& to, Text, Text value) { std::ranges::move(split(value, ','), std::back_inserter(to.backends)); }},
    {"place", "WHAT=BACKEND pins \"*\", an operator type, or a node by name or #index", Kind::map,
     [](Options& to, Text key, Text value) { to.place[key] = value; }},
    {"precision", "\"fp16\" lets a back end round the operands of products to float16. Default: exact", Kind::single,
     [](Options& to, Text, Text value) { to.allows_fp16 = parse_choice("precision", value, {"exact", "fp16"}) == 1; }},
    {"executor",
     "\"dataflow\" runs independent steps side by side, \"linear\" in turn. Default: as the schedule decides",
     Kind::single,
     [](Options& to, Text, Text value) { to.dataflow = parse_choice("executor", value, {"linear", "dataflow"}) == 1; }},
    {"timings", "A file from `proa tune`, whose measurements take the place of estimates", Kind::single,
     [](Options& to, Text, Text value) { to.timings = value; }},
    {"queue", "How many submitted requests of each priority may wait. Default: 1024", Kind::single,
     [](Options& to, Text, Text value) { to.queue_limit = parse_number(value, 1, INT32_MAX); }},
    {"pin", "\"on\" keeps each thread of the process's pool on one processor. Default: off", Kind::single,
     [](Options& to, Text, Text value) { to.pins_threads = parse_switch(value); }},
    {"outputs", "Tensors to return in place of the file's outputs; inner ones too", Kind::list,
     [](Options& to, Text, Text value) { to.import.outputs.push_back(value); }},
    {"signature", "The TFLite signature to run", Kind::single,
     [](Options& to, Text, Text value) { to.import.signature = value; }},
    {"seed", "The seed of random operators", Kind::single,
     [](Options& to, Text, Text value) { to.import.seed = parse_number<uint64_t>(value, 0, UINT64_MAX); }},
    {"state", "OUTPUT=INPUT feeds an output back to an input inside each context", Kind::map,
     [](Options& to, Text key, Text value) { to.state[key] = value; }},
    {"resize", "INPUT=1,3,-1,-1 replaces an input's declared shape; -1 leaves a size free", Kind::map,
     [](Options& to, Text key, Text value) { to.import.resize[key] = parse_shape(value); }},
    {"limits", "memory=2G changes a limit; the others are nodes, nesting, folding and unzipped", Kind::map,
     [](Options& to, Text key, Text value) { set_limit(to.import.limits, key, value); }},
    {"rewrites", "\"off\" runs the graph as it was read, to help find a fault. Default: on", Kind::single,
     [](Options& to, Text, Text value) { to.rewrites = parse_switch(value); }},
    {"cut", "\"on\" makes each output that nodes read an input too, which they read instead. Default: off",
     Kind::single, [](Options& to, Text, Text value) { to.cut = parse_switch(value); }},
    {"isa", "The instruction set of the cpu back end. Default: the best that the processor has", Kind::single,
     [](Options& to, Text, Text value) { to.isa = value; }},
});

const OptionDefinition& find_option(std::string_view name) {
  std::vector<std::string> names;
  for (const OptionDefinition& option : kOptions) {
    if (option.name == name) return option;
    names.emplace_back(option.name);
  }
  throw Error(Status::invalid_argument, unknown_name_message("option", name, names));
}

}  // namespace

std::span<const OptionDefinition> option_definitions() { return kOptions; }

void OptionSettings::apply(const OptionDefinition& option, Text key, Text value) {
  try {
    option.apply(options_, key, value);
  } catch (const Error& error) {
    fail(error.status(), "option {}: {}", option.name, error.what());
  }
  given_.push_back(&option);
}

void OptionSettings::set(std::string_view name, Text value) {
  const OptionDefinition& option = find_option(name);
  if (option.kind != Kind::map) {
    apply(option, "", value);
    return;
  }
  const size_t equals = value.rfind('=');
  if (equals == std::string::npos) {
    fail(Status::invalid_argument, "option {}: expected KEY=VALUE, got {}", name, quote(value));
  }
  apply(option, value.substr(0, equals), value.substr(equals + 1));
}

void OptionSettings::set_entry(std::string_view name, Text key, Text value) {
  const OptionDefinition& option = find_option(name);
  if (option.kind != Kind::map) fail(Status::invalid_argument, "option {} takes no keys", name);
  apply(option, key, value);
}

Options OptionSettings::resolve() const {
  OptionSettings all = *this;
  for (const OptionDefinition& option : kOptions) {
    std::string variable = std::string("PROA_") + option.name;
    std::ranges::transform(variable, variable.begin(), [](unsigned char letter) { return std::toupper(letter); });
    const char* text = std::getenv(variable.c_str());  // NOLINT(concurrency-mt-unsafe)
    if (text == nullptr || std::ranges::count(given_, &option) > 0) continue;
    constexpr std::array kSeparators = {'\0', ',', ';'};
    try {
      for (Text item : split(text, kSeparators[static_cast<size_t>(option.kind)])) all.set(option.name, item);
    } catch (const Error& error) {
      fail(error.status(), "{}: {}", variable, error.what());
    }
  }
  return all.options_;
}

}  // namespace proa
