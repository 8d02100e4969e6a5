#pragma once

#include <string>
#include <string_view>

namespace proa {

// A name from the user's file, with control characters and invalid UTF-8 written as escapes.
std::string escaped(std::string_view name);
// The same, with its middle left out where it is longer than `width` characters.
std::string shortened(std::string_view name, size_t width);
size_t character_count(std::string_view text);

// To about three digits: "12.3 µs", "1.50 MB".
std::string digits(double value);
std::string time_text(double ms);
std::string bytes_text(size_t bytes);
std::string percent_text(double share);

}  // namespace proa
