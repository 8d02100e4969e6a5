#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/dtype.h"
#include "core/shape.h"

namespace proa {

struct SizeExpression;
using SymbolId = int32_t;

// A size: an integer, or an expression over the symbols of a SizeTable. Expressions are kept in a canonical form, so
// `==` means "provably equal" and `!=` only "not known to be equal". Arithmetic that overflows throws.
class Dim {
 public:
  Dim(int64_t value = 0) : value_(value) {}
  static Dim of(const SizeExpression& expression);

  bool is_known() const { return expression_ == nullptr; }
  // Throws Status::unsupported unless is_known().
  int64_t value() const;
  const SizeExpression* expression() const { return expression_; }
  // Set where this is a bare symbol.
  std::optional<SymbolId> symbol() const;
  // The highest symbol that this depends on, or -1.
  SymbolId newest_symbol() const;
  IntegerRange bounds() const;

  bool operator==(const Dim&) const = default;

 private:
  const SizeExpression* expression_ = nullptr;
  int64_t value_ = 0;
};

Dim operator+(Dim a, Dim b);
Dim operator-(Dim a, Dim b);
Dim operator-(Dim a);
Dim operator*(Dim a, Dim b);
// A divisor that turns out to be 0 is an error when sizes are bound, unless it cancels.
Dim floor_div(Dim a, Dim b);
Dim ceil_div(Dim a, Dim b);
Dim floor_mod(Dim a, Dim b);
// a / b, where the division is provably exact.
std::optional<Dim> exact_div(Dim a, Dim b);
Dim min(Dim a, Dim b);
Dim max(Dim a, Dim b);
// Conditions are 1 or 0.
Dim less(Dim a, Dim b);
Dim equal(Dim a, Dim b);
Dim select(Dim condition, Dim if_true, Dim if_false);
// floor(size * scale), in float arithmetic as exporters do it.
Dim scaled(Dim size, float scale);
// The size that a and b broadcast to. Sizes that turn out not to are an error when they are bound.
Dim broadcast(Dim a, Dim b);

std::string to_string(Dim dim);

using SymShape = std::vector<Dim>;

SymShape to_symbolic(const Shape& shape);
// The shape, where all its sizes are known.
std::optional<Shape> to_known(const SymShape& shape);
Dim product(std::span<const Dim> dims);
SymShape dense_strides(const SymShape& shape);
std::string to_string(const SymShape& shape);

}  // namespace proa
