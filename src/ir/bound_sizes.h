#pragma once

#include <limits>

#include "ir/dim.h"

namespace proa {

class SizeTable;

// Thrown for a size whose symbols have no values yet.
class SizeNotBound : public Error {
 public:
  explicit SizeNotBound(const std::string& size) : Error(Status::internal, "the size " + size + " is not known yet") {}
};

// The value of every size expression, for given values of the symbols.
class BoundSizes {
 public:
  // Stands for a symbol without a value, and for an expression that has none.
  static constexpr int64_t kUndefined = std::numeric_limits<int64_t>::min();

  // Serves known sizes only.
  BoundSizes() = default;
  BoundSizes(const SizeTable& table, std::span<const int64_t> symbols);

  // These throw Status::invalid_argument, saying why, for a size that has no value, or SizeNotBound where a symbol has
  // none yet.
  int64_t operator()(Dim dim) const;
  Shape operator()(const SymShape& dims) const;

  bool is_defined(Dim dim) const { return lookup(dim) != kUndefined; }

 private:
  int64_t lookup(Dim dim) const;
  int64_t evaluate(const SizeExpression& expression) const;
  int64_t evaluate_sum(const SizeExpression& sum) const;
  [[noreturn]] void explain_undefined(const SizeExpression& expression) const;

  std::vector<int64_t> values_;
};

// Rounds toward minus infinity. The divisor is not 0, and the quotient fits.
constexpr int64_t floor_quotient(int64_t a, int64_t b) { return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0); }
int64_t scaled_size(int64_t size, float scale);

}  // namespace proa
