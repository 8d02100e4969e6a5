#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <stdexcept>
#include <string>

namespace proa {

// The values match proa_status.
enum class Status : uint8_t {
  invalid_argument = 1,
  file_error,
  invalid_model,
  unsupported,
  out_of_memory,
  internal,
  cancelled,
  timed_out,
  queue_full
};

// The one exception that the library throws; the C boundary turns it into a proa_error.
class Error : public std::runtime_error {
 public:
  Error(Status status, const std::string& message) : std::runtime_error(message), status_(status) {}
  Status status() const { return status_; }

 private:
  Status status_;
};

// One of the limits on a whole model, which no other way of lowering it escapes.
class LimitExceeded : public Error {
 public:
  explicit LimitExceeded(const std::string& message) : Error(Status::unsupported, message) {}
};

[[noreturn]] void throw_error(Status status, fmt::string_view format, fmt::format_args arguments);

template <class... Args>
[[noreturn]] void fail(Status status, fmt::format_string<const Args&...> format, const Args&... arguments) {
  throw_error(status, format, fmt::make_format_args(arguments...));
}

// Rejects a model that breaks a rule. The arguments are evaluated even when `holds` is true.
template <class... Args>
void check_model(bool holds, fmt::format_string<const Args&...> format, const Args&... arguments) {
  if (!holds) throw_error(Status::invalid_model, format, fmt::make_format_args(arguments...));
}

}  // namespace proa
