#include "import/tflite/flex_map.h"

#include "core/convert.h"
#include "import/checked_bytes.h"

namespace proa::tflite {
namespace {

enum Kind : uint8_t { kInt = 1, kUnsigned, kFloat, kString = 5, kMap = 9, kBool = 26 };

uint64_t read_unsigned(Bytes bytes, uint64_t at, uint64_t width) {
  check_model(width >= 1 && width <= sizeof(uint64_t), "the custom options are damaged");
  uint64_t value = 0;
  std::memcpy(&value, checked_range(bytes, at, width).data(), width);
  return value;
}

// Offsets lead backwards from where they are stored.
uint64_t follow(Bytes bytes, uint64_t at, uint64_t width) { return at - read_unsigned(bytes, at, width); }

std::optional<FlexMap::Number> read_number(Bytes bytes, uint64_t at, uint64_t width, int kind) {
  const uint64_t bits = read_unsigned(bytes, at, width);
  const uint64_t spare = 64 - 8 * width;
  switch (kind) {
    case kInt: return static_cast<int64_t>(bits << spare) >> spare;
    case kUnsigned:
    case kBool: return static_cast<int64_t>(std::min<uint64_t>(bits, INT64_MAX));
    case kFloat: return width == sizeof(double) ? read_at<double>(bytes, at) : read_at<float>(bytes, at);
    default: return std::nullopt;
  }
}

}  // namespace

FlexMap::FlexMap(Bytes bytes) {
  if (bytes.empty()) return;
  // The root comes last: an offset, its type, and the offset's width. A type holds a kind and a width.
  const auto root_width = read_at<uint8_t>(bytes, bytes.size() - 1);
  const auto root_type = read_at<uint8_t>(bytes, bytes.size() - 2);
  check_model(root_type >> 2U == kMap, "expected the custom options to be a FlexBuffers map");
  const uint64_t width = 1U << (root_type & 3U);
  // Before a map's values lie the offset of its keys, their width, and its size; after them, their types.
  const uint64_t values = follow(bytes, bytes.size() - 2 - root_width, root_width);
  const uint64_t keys = follow(bytes, values - 3 * width, width);
  const uint64_t key_width = read_unsigned(bytes, values - 2 * width, width);
  const uint64_t count = read_unsigned(bytes, values - width, width);
  for (uint64_t i = 0; i < count; ++i) {
    constexpr size_t kLongestKey = 256;
    const uint64_t start = follow(bytes, keys + i * key_width, key_width);
    const std::string_view key = as_text(checked_range(bytes, start, bytes.size() - start)).substr(0, kLongestKey);
    const std::string_view name = key.substr(0, key.find('\0'));
    const auto type = read_at<uint8_t>(bytes, values + count * width + i);
    if (const auto number = read_number(bytes, values + i * width, width, type >> 2U)) numbers_[name] = *number;
    if (type >> 2U != kString) continue;
    // A string's length lies before it.
    const uint64_t text = follow(bytes, values + i * width, width);
    const uint64_t length_width = 1U << (type & 3U);
    texts_[name] = as_text(checked_range(bytes, text, read_unsigned(bytes, text - length_width, length_width)));
  }
}

NamedAttributes FlexMap::attributes() const {
  NamedAttributes all;
  for (const auto& [name, number] : numbers_) {
    const std::string key(name);
    std::visit([&](auto value) { all.push_back({key, value}); }, number);
  }
  for (const auto& [name, text] : texts_) all.push_back({std::string(name), std::string(text)});
  return all;
}

std::optional<double> FlexMap::find(std::string_view key) const {
  const auto found = numbers_.find(key);
  if (found == numbers_.end()) return std::nullopt;
  return std::visit([](auto value) { return static_cast<double>(value); }, found->second);
}

float FlexMap::real(std::string_view key) const {
  const auto number = find(key);
  if (!number) fail(Status::invalid_model, "the option \"{}\" is missing", key);
  return static_cast<float>(*number);
}

int32_t FlexMap::integer(std::string_view key, std::optional<int32_t> absent) const {
  if (const auto number = find(key)) return convert<int32_t>(*number);
  return absent ? *absent : convert<int32_t>(real(key));
}

}  // namespace proa::tflite
