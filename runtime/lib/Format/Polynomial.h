#ifndef PUMICE_FORMAT_POLYNOMIAL_H
#define PUMICE_FORMAT_POLYNOMIAL_H

#include "pumice/Format/Size.h"

#include <map>

namespace pumice {

struct Atom;
using Factor = std::shared_ptr<const Atom>;
/// A product of atoms, in order.
using Monomial = std::vector<Factor>;

/// Puts higher degrees first, and an atom before the atoms inside it.
struct TermOrder {
  bool operator()(const Factor &a, const Factor &b) const;
  bool operator()(const Monomial &a, const Monomial &b) const;
};

/// A size multiplied out, so that equal sizes look alike. One that passes the
/// limits is marked `outgrown`, and so is everything computed from it.
struct Polynomial {
  Polynomial(int64_t constant = 0) { add({}, constant); }
  Polynomial(const Monomial &monomial, int64_t coefficient) {
    add(monomial, coefficient);
  }

  /// With ranges, a dimension's atom counts its steps from its least value.
  static Polynomial read(const Expression &size, Ranges ranges = {});
  Expression spell() const;

  void add(const Monomial &monomial, std::optional<int64_t> coefficient);
  std::optional<int64_t> constant() const;
  int64_t constantTerm() const;
  /// The greatest number that divides all coefficients.
  int64_t content() const;
  std::optional<Polynomial> divideExactly(const Polynomial &divisor) const;
  /// The `rest` and the `multiple` for which this is `rest + multiple * atom`.
  std::pair<Polynomial, Polynomial> split(const Factor &atom) const;

  std::map<Monomial, int64_t, TermOrder> terms;
  /// About the length of its expression.
  size_t weight = 0;
  bool outgrown = false;
};

Polynomial operator+(Polynomial a, const Polynomial &b);
Polynomial operator*(const Polynomial &a, const Polynomial &b);
inline Polynomial operator-(const Polynomial &a, const Polynomial &b) {
  return a + b * -1;
}

/// What cannot be multiplied out: a dimension, `floordiv(left, right)`, or
/// `max(left, 0)`. The other operations are written with these.
struct Atom {
  Operation operation;
  Polynomial left, right;
  Expression spelling;
  /// How many levels of atoms are inside.
  size_t depth = 0;
};

} // namespace pumice

#endif // PUMICE_FORMAT_POLYNOMIAL_H
