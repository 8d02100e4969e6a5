#include "core/text.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <vector>

namespace proa {
namespace {

size_t edit_distance(std::string_view from, std::string_view to) {
  constexpr size_t kLongest = 256;
  from = from.substr(0, kLongest);
  to = to.substr(0, kLongest);
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i) {
      const size_t replaced = diagonal + (letter == to[i - 1] ? 0 : 1);
      diagonal = row[i];
      row[i] = std::min({replaced, row[i] + 1, row[i - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string quote(std::string_view text) { return fmt::format("{:?}", text); }

std::string join(std::span<const std::string> items, std::string_view separator) {
  return fmt::to_string(fmt::join(items, separator));
}

std::string unknown_name_message(std::string_view what, std::string_view name, std::span<const std::string> known) {
  const std::string unknown = fmt::format("unknown {} {}", what, quote(name));
  if (known.empty()) return unknown + "; there are none";
  const auto nearest = std::ranges::min_element(known, {}, [&](const auto& item) { return edit_distance(name, item); });
  constexpr size_t kMostListed = 16;
  if (known.size() > kMostListed) return fmt::format("{}; did you mean {}?", unknown, quote(*nearest));
  std::vector<std::string> quoted;
  for (const std::string& item : known) quoted.push_back(quote(item));
  if (known.size() == 1) return fmt::format("{}; expected {}", unknown, quoted[0]);
  return fmt::format("{}; did you mean {}? Expected one of {}", unknown, quote(*nearest), join(quoted, ", "));
}

}  // namespace proa
