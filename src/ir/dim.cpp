#include "ir/dim.h"

#include <bit>
#include <cmath>
#include <numeric>

#include "ir/bound_sizes.h"
#include "ir/size_table.h"

namespace proa {
namespace {

using Kind = SizeExpression::Kind;

constexpr int64_t kLowest = std::numeric_limits<int64_t>::min();
constexpr int64_t kHighest = std::numeric_limits<int64_t>::max();

[[noreturn]] void fail_overflow() { fail(Status::invalid_model, "a size overflows 64 bits"); }

int64_t checked_add(int64_t a, int64_t b) {
  if (__builtin_add_overflow(a, b, &a)) fail_overflow();
  return a;
}

int64_t checked_mul(int64_t a, int64_t b) {
  if (__builtin_mul_overflow(a, b, &a)) fail_overflow();
  return a;
}

int64_t saturate(__int128 value) { return static_cast<int64_t>(std::clamp<__int128>(value, kLowest, kHighest)); }

IntegerRange range_product(IntegerRange a, IntegerRange b) {
  const auto times = [](int64_t x, int64_t y) { return saturate(static_cast<__int128>(x) * y); };
  const auto [low, high] =
      std::minmax({times(a.low, b.low), times(a.low, b.high), times(a.high, b.low), times(a.high, b.high)});
  return {low, high};
}

bool by_index(const SizeExpression* a, const SizeExpression* b) { return a->index < b->index; }

struct Polynomial {
  int64_t constant = 0;
  std::vector<SizeTerm> terms;

  Polynomial() = default;
  explicit Polynomial(Dim dim) {
    if (dim.is_known()) {
      constant = dim.value();
    } else if (dim.expression()->kind == Kind::sum) {
      constant = dim.expression()->constant;
      terms = dim.expression()->terms;
    } else {
      terms = {{1, {dim.expression()}}};
    }
  }

  void add(SizeTerm term) {
    if (term.factors.empty()) {
      constant = checked_add(constant, term.coefficient);
      return;
    }
    const auto same = std::ranges::find(terms, term.factors, &SizeTerm::factors);
    if (same == terms.end()) {
      terms.push_back(std::move(term));
    } else {
      same->coefficient = checked_add(same->coefficient, term.coefficient);
    }
  }

  std::vector<SizeTerm> all_terms() const {
    std::vector<SizeTerm> all = terms;
    if (constant != 0) all.push_back({constant, {}});
    return all;
  }

  IntegerRange bounds() const {
    __int128 low = constant;
    __int128 high = constant;
    for (const SizeTerm& term : terms) {
      IntegerRange range = {term.coefficient, term.coefficient};
      for (const SizeExpression* factor : term.factors) range = range_product(range, factor->bounds);
      low += range.low;
      high += range.high;
    }
    return {saturate(low), saturate(high)};
  }

  Dim finish() {
    std::erase_if(terms, [](const SizeTerm& term) { return term.coefficient == 0; });
    if (terms.empty()) return constant;
    const SizeExpression& first = *terms[0].factors[0];
    if (constant == 0 && terms.size() == 1 && terms[0].coefficient == 1 && terms[0].factors.size() == 1) {
      return Dim::of(first);
    }
    std::ranges::sort(terms, [](const SizeTerm& a, const SizeTerm& b) {
      return std::ranges::lexicographical_compare(a.factors, b.factors, by_index);
    });
    return Dim::of(first.table->intern({.kind = Kind::sum, .constant = constant, .terms = terms, .bounds = bounds()}));
  }
};

// At least one operand is symbolic.
Dim apply(Kind kind, std::vector<Dim> operands, IntegerRange bounds, int64_t constant = 0) {
  SizeTable* table = std::ranges::find(operands, false, &Dim::is_known)->expression()->table;
  return Dim::of(
      table->intern({.kind = kind, .constant = constant, .operands = std::move(operands), .bounds = bounds}));
}

void sort_operands(std::vector<Dim>& operands) {
  std::ranges::sort(operands, {}, [](Dim dim) { return dim.is_known() ? -1 : dim.expression()->index; });
}

bool is_kind(Dim dim, Kind kind) { return !dim.is_known() && dim.expression()->kind == kind; }

bool has_operand(Dim dim, Kind kind, Dim operand) {
  return is_kind(dim, kind) && std::ranges::count(dim.expression()->operands, operand) > 0;
}

bool provably_at_most(Dim a, Dim b) {
  if (a.bounds().high <= b.bounds().low) return true;
  if (a.is_known() || b.is_known()) return false;
  return has_operand(a, Kind::min, b) || has_operand(b, Kind::max, a) || (b - a).bounds().low >= 0;
}

// Takes whole multiples out of the numerator, so that equal quotients get equal forms.
Dim divide_by_positive(Dim a, int64_t divisor) {
  Polynomial whole;
  Polynomial rest;
  const Polynomial numerator(a);
  whole.constant = floor_quotient(numerator.constant, divisor);
  rest.constant = (numerator.constant % divisor + divisor) % divisor;
  int64_t common = divisor;
  for (const SizeTerm& term : numerator.terms) {
    if (term.coefficient % divisor == 0) {
      whole.add({term.coefficient / divisor, term.factors});
    } else {
      rest.add(term);
      common = std::gcd(common, term.coefficient % divisor);
    }
  }
  if (rest.terms.empty()) return whole.finish();
  for (SizeTerm& term : rest.terms) term.coefficient /= common;
  rest.constant /= common;
  divisor /= common;

  // floor((floor(x / p) + c) / q) is floor((x + c * p) / (p * q)).
  const SizeTerm& first = rest.terms[0];
  const SizeExpression& inner = *first.factors[0];
  if (rest.terms.size() == 1 && first.coefficient == 1 && first.factors.size() == 1 && inner.kind == Kind::floor_div) {
    const Dim p = inner.operands[1];
    constexpr int64_t kSmall = int64_t{1} << 24;
    if (p.is_known() && p.value() < kSmall && divisor < kSmall) {
      return whole.finish() + floor_div(inner.operands[0] + p * rest.constant, p * divisor);
    }
  }
  const Dim remainder = rest.finish();
  const IntegerRange range = {floor_quotient(remainder.bounds().low, divisor),
                              floor_quotient(remainder.bounds().high, divisor)};
  return whole.finish() + (range.low == range.high ? range.low : apply(Kind::floor_div, {remainder, divisor}, range));
}

std::string describe(Dim dim, int depth);

std::string describe_sum(const SizeExpression& sum, int depth) {
  std::string text;
  for (const SizeTerm& term : Polynomial(Dim::of(sum)).all_terms()) {
    std::string factors = term.coefficient == 1 && !term.factors.empty() ? "" : std::to_string(term.coefficient);
    for (const SizeExpression* factor : term.factors) {
      factors += (factors.empty() ? "" : "*") + describe(Dim::of(*factor), depth);
    }
    text += (text.empty() || term.coefficient < 0 ? "" : "+") + factors;
  }
  return text;
}

std::string describe(Dim dim, int depth) {
  if (dim.is_known()) return std::to_string(dim.value());
  const SizeExpression& expression = *dim.expression();
  if (const auto symbol = dim.symbol()) return expression.table->name(*symbol);
  if (depth == 0) return "...";
  if (expression.kind == Kind::sum) return describe_sum(expression, depth - 1);
  constexpr std::array kNames = {"", "", "div", "min", "max", "is_negative", "is_zero", "scaled", "broadcast"};
  std::string operands;
  for (const Dim operand : expression.operands)
    operands += (operands.empty() ? "" : ",") + describe(operand, depth - 1);
  return fmt::format("{}({})", kNames[static_cast<size_t>(expression.kind)], operands);
}

}  // namespace

Dim Dim::of(const SizeExpression& expression) {
  Dim dim;
  dim.expression_ = &expression;
  return dim;
}

int64_t Dim::value() const {
  if (!is_known()) fail(Status::unsupported, "expected a fixed size, got {}", to_string(*this));
  return value_;
}

std::optional<SymbolId> Dim::symbol() const {
  if (!is_kind(*this, Kind::symbol)) return std::nullopt;
  return static_cast<SymbolId>(expression_->constant);
}

SymbolId Dim::newest_symbol() const { return is_known() ? -1 : expression_->newest_symbol; }

IntegerRange Dim::bounds() const { return is_known() ? IntegerRange{value_, value_} : expression_->bounds; }

Dim operator+(Dim a, Dim b) {
  if (a.is_known() && b.is_known()) return checked_add(a.value(), b.value());
  Polynomial sum(a);
  for (SizeTerm& term : Polynomial(b).all_terms()) sum.add(std::move(term));
  return sum.finish();
}

Dim operator-(Dim a) { return a * -1; }

Dim operator-(Dim a, Dim b) { return a + -b; }

Dim operator*(Dim a, Dim b) {
  if (a.is_known() && b.is_known()) return checked_mul(a.value(), b.value());
  const std::vector<SizeTerm> left = Polynomial(a).all_terms();
  const std::vector<SizeTerm> right = Polynomial(b).all_terms();
  constexpr size_t kMostTerms = 4096;
  constexpr size_t kMostFactors = 64;
  Polynomial result;
  for (const SizeTerm& x : left) {
    for (const SizeTerm& y : right) {
      if (left.size() * right.size() > kMostTerms || x.factors.size() + y.factors.size() > kMostFactors) {
        fail(Status::unsupported, "a size is too complex to follow");
      }
      SizeTerm term = {checked_mul(x.coefficient, y.coefficient), {}};
      std::ranges::merge(x.factors, y.factors, std::back_inserter(term.factors), by_index);
      result.add(std::move(term));
    }
  }
  return result.finish();
}

std::optional<Dim> exact_div(Dim a, Dim b) {
  if (b == 0) return std::nullopt;
  if (a == b) return 1;
  if (b == -1) return -a;
  // Long division by the term of highest degree; what it finds is exact by construction.
  const auto leading = [](Dim dim) {
    return std::ranges::max(Polynomial(dim).all_terms(), [](const SizeTerm& x, const SizeTerm& y) {
      if (x.factors.size() != y.factors.size()) return x.factors.size() < y.factors.size();
      return std::ranges::lexicographical_compare(x.factors, y.factors, by_index);
    });
  };
  const SizeTerm divisor = leading(b);
  Dim quotient = 0;
  while (a != 0) {
    const SizeTerm term = leading(a);
    if (term.coefficient == kLowest || term.coefficient % divisor.coefficient != 0 ||
        !std::ranges::includes(term.factors, divisor.factors, by_index)) {
      return std::nullopt;
    }
    SizeTerm part = {term.coefficient / divisor.coefficient, {}};
    std::ranges::set_difference(term.factors, divisor.factors, std::back_inserter(part.factors), by_index);
    Polynomial single;
    single.add(std::move(part));
    const Dim step = single.finish();
    quotient = quotient + step;
    a = a - step * b;
  }
  return quotient;
}

Dim floor_div(Dim a, Dim b) {
  check_model(b != 0, "a size is divided by zero");
  if (b == -1) return -a;
  if (a.is_known() && b.is_known()) return floor_quotient(a.value(), b.value());
  if (b.is_known()) {
    if (b.value() > kHighest / 2) return apply(Kind::floor_div, {a, b}, {-2, 1});
    return b.value() > 0 ? divide_by_positive(a, b.value()) : floor_div(-a, -b);
  }
  if (const auto quotient = exact_div(a, b)) return *quotient;
  const bool non_negative = a.bounds().low >= 0 && b.bounds().low >= 0;
  return apply(Kind::floor_div, {a, b},
               non_negative ? IntegerRange{0, a.bounds().high} : IntegerRange{kLowest, kHighest});
}

Dim ceil_div(Dim a, Dim b) { return b.bounds().low >= 0 ? floor_div(a + (b - 1), b) : -floor_div(-a, b); }

Dim floor_mod(Dim a, Dim b) { return a - floor_div(a, b) * b; }

Dim min(Dim a, Dim b) {
  if (provably_at_most(a, b)) return a;
  if (provably_at_most(b, a)) return b;
  std::vector operands = {a, b};
  sort_operands(operands);
  return apply(Kind::min, operands,
               {std::min(a.bounds().low, b.bounds().low), std::min(a.bounds().high, b.bounds().high)});
}

Dim max(Dim a, Dim b) {
  if (provably_at_most(a, b)) return b;
  if (provably_at_most(b, a)) return a;
  std::vector operands = {a, b};
  sort_operands(operands);
  return apply(Kind::max, operands,
               {std::max(a.bounds().low, b.bounds().low), std::max(a.bounds().high, b.bounds().high)});
}

Dim less(Dim a, Dim b) {
  if (a.bounds().high < b.bounds().low) return 1;
  if (provably_at_most(b, a)) return 0;
  const Dim difference = a - b;
  return difference.bounds().high < 0 ? 1 : apply(Kind::is_negative, {difference}, {0, 1});
}

Dim equal(Dim a, Dim b) {
  if (a == b) return 1;
  if (a.bounds().high < b.bounds().low || b.bounds().high < a.bounds().low) return 0;
  Dim difference = a - b;
  if (difference.bounds().low > 0 || difference.bounds().high < 0) return 0;
  if (Polynomial(difference).terms[0].coefficient < 0) difference = -difference;
  return apply(Kind::is_zero, {difference}, {0, 1});
}

Dim select(Dim condition, Dim if_true, Dim if_false) {
  if (condition.is_known()) return condition.value() != 0 ? if_true : if_false;
  if (if_true == if_false) return if_true;
  // The sum alone would lose the bounds.
  const Dim blend = condition * if_true + (1 - condition) * if_false;
  const int64_t low = std::min(if_true.bounds().low, if_false.bounds().low);
  return low >= 0 ? max(blend, low) : blend;
}

Dim scaled(Dim size, float scale) {
  if (size.is_known()) return scaled_size(size.value(), scale);
  constexpr int64_t kFraction = 64;
  const float numerator = scale * kFraction;
  if (numerator == std::floor(numerator) && std::abs(numerator) < 1e6F) {
    return floor_div(size * static_cast<int64_t>(numerator), kFraction);
  }
  const auto [low, high] = std::minmax({scaled_size(size.bounds().low, scale), scaled_size(size.bounds().high, scale)});
  return apply(Kind::scaled, {size}, {low, high}, std::bit_cast<uint32_t>(scale));
}

Dim broadcast(Dim a, Dim b) {
  if (a == b || b == 1) return a;
  if (a == 1) return b;
  check_model(!a.is_known() || !b.is_known(), "sizes {} and {} do not broadcast", to_string(a), to_string(b));
  std::vector<Dim> operands;
  for (const Dim dim : {a, b}) {
    for (const Dim operand : is_kind(dim, Kind::broadcast) ? dim.expression()->operands : std::vector{dim}) {
      if (std::ranges::count(operands, operand) == 0) operands.push_back(operand);
    }
  }
  sort_operands(operands);
  const int64_t low = std::max<int64_t>(std::min(a.bounds().low, b.bounds().low), 0);
  return apply(Kind::broadcast, operands, {low, std::max(a.bounds().high, b.bounds().high)});
}

std::string to_string(Dim dim) { return describe(dim, 4); }

SymShape to_symbolic(const Shape& shape) { return {shape.begin(), shape.end()}; }

std::optional<Shape> to_known(const SymShape& shape) {
  Shape known;
  for (const Dim dim : shape) {
    if (!dim.is_known()) return std::nullopt;
    known.push_back(dim.value());
  }
  return known;
}

SymShape dense_strides(const SymShape& shape) {
  SymShape strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis > 1; --axis) strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
  return strides;
}

Dim product(std::span<const Dim> dims) {
  Dim result = 1;
  for (const Dim dim : dims) result = result * dim;
  return result;
}

std::string to_string(const SymShape& shape) {
  std::string text;
  for (const Dim dim : shape) text += (text.empty() ? "" : ",") + to_string(dim);
  return "[" + text + "]";
}

}  // namespace proa
