#include "Polynomial.h"

#include <numeric>

using namespace pumice;
using format::Term;

/// Limits a polynomial's length, as multiplying out can be exponential.
static constexpr size_t maxWeight = maxSizeTerms / 2;

bool TermOrder::operator()(const Factor &a, const Factor &b) const {
  if (a == b || a->depth != b->depth)
    return a->depth > b->depth;
  auto key = [](const Term &t) { return std::pair(t.operation(), t.value()); };
  return std::ranges::lexicographical_compare(a->spelling, b->spelling, {}, key,
                                              key);
}

bool TermOrder::operator()(const Monomial &a, const Monomial &b) const {
  if (a.size() != b.size())
    return a.size() > b.size();
  return std::ranges::lexicographical_compare(a, b, *this);
}

void Polynomial::add(const Monomial &monomial,
                     std::optional<int64_t> coefficient) {
  size_t length = 2;
  for (const Factor &atom : monomial)
    length += atom->spelling.size() + 1;
  auto [term, isNew] = terms.try_emplace(monomial, 0);
  if (coefficient)
    coefficient = apply(Operation::Add, term->second, *coefficient);
  term->second = coefficient.value_or(0);
  weight += isNew ? length : 0;
  if (term->second == 0) {
    terms.erase(term);
    weight -= length;
  }
  outgrown |= !coefficient || weight > maxWeight;
}

Polynomial pumice::operator+(Polynomial a, const Polynomial &b) {
  a.outgrown |= b.outgrown;
  for (const auto &[monomial, coefficient] : b.terms)
    if (!a.outgrown)
      a.add(monomial, coefficient);
  return a;
}

Polynomial pumice::operator*(const Polynomial &a, const Polynomial &b) {
  Polynomial product;
  product.outgrown = a.outgrown || b.outgrown;
  for (const auto &[x, p] : a.terms) {
    for (const auto &[y, q] : b.terms) {
      if (product.outgrown)
        return product;
      Monomial both;
      std::ranges::merge(x, y, std::back_inserter(both), TermOrder());
      product.add(both, apply(Operation::Multiply, p, q));
    }
  }
  return product;
}

int64_t Polynomial::constantTerm() const {
  return terms.contains({}) ? terms.at({}) : 0;
}

std::optional<int64_t> Polynomial::constant() const {
  if (outgrown || terms.size() > terms.count({}))
    return std::nullopt;
  return constantTerm();
}

int64_t Polynomial::content() const {
  int64_t divisor = 0;
  for (const auto &[monomial, coefficient] : terms)
    divisor = std::gcd(divisor, coefficient);
  return divisor;
}

std::optional<Polynomial>
Polynomial::divideExactly(const Polynomial &divisor) const {
  if (divisor.outgrown || divisor.terms.empty())
    return std::nullopt;
  // Long division: each step leaves only terms that come later in the order.
  const auto &[lead, coefficient] = *divisor.terms.begin();
  Polynomial quotient, rest = *this;
  while (!rest.outgrown && !quotient.outgrown && !rest.terms.empty()) {
    const auto &[monomial, multiple] = *rest.terms.begin();
    Monomial others;
    std::ranges::set_difference(monomial, lead, std::back_inserter(others),
                                TermOrder());
    if (others.size() + lead.size() != monomial.size() ||
        multiple % coefficient)
      return std::nullopt;
    Polynomial step(others, multiple / coefficient);
    quotient = quotient + step;
    rest = rest - step * divisor;
  }
  return rest.constant() == 0 ? std::optional(quotient) : std::nullopt;
}

std::pair<Polynomial, Polynomial> Polynomial::split(const Factor &atom) const {
  Polynomial rest, multiple;
  for (const auto &[monomial, coefficient] : terms) {
    Monomial others;
    std::ranges::set_difference(monomial, std::array{atom},
                                std::back_inserter(others), TermOrder());
    (others.size() == monomial.size() ? rest : multiple)
        .add(others, coefficient);
  }
  return {rest, multiple};
}

/// An empty `left` stands for no operand yet.
static Expression join(Operation operation, Expression left,
                       const Expression &right) {
  bool isFirst = left.empty();
  left.insert(left.end(), right.begin(), right.end());
  if (!isFirst)
    left.emplace_back(operation, 0);
  return left;
}

Expression Polynomial::spell() const {
  Expression sum;
  for (const auto &[monomial, coefficient] : terms) {
    // `n - max(n - 10, 0)` reads better, and computes faster, as `min(n, 10)`.
    if (monomial.size() == 1 && monomial[0]->operation == Operation::Maximum) {
      Polynomial a = *this - Polynomial(monomial, coefficient),
                 b = a + monomial[0]->left * coefficient;
      if (!b.outgrown && a.weight + b.weight < weight)
        return join(coefficient > 0 ? Operation::Maximum : Operation::Minimum,
                    a.spell(), b.spell());
    }
    Expression product;
    for (const Factor &atom : monomial)
      product = join(Operation::Multiply, std::move(product), atom->spelling);
    if (coefficient != 1 || product.empty())
      product = join(Operation::Multiply, std::move(product),
                     {{Operation::Constant, coefficient}});
    sum = join(Operation::Add, std::move(sum), product);
  }
  return sum.empty() ? Expression{{Operation::Constant, 0}} : sum;
}

static Polynomial makeAtom(Operation operation, const Polynomial &left,
                           const Polynomial &right) {
  Atom atom{operation, left, right,
            join(operation, left.spell(), right.spell())};
  for (const Polynomial *operand : {&left, &right})
    for (const auto &[monomial, coefficient] : operand->terms)
      if (!monomial.empty())
        atom.depth = std::max(atom.depth, monomial.front()->depth + 1);
  Polynomial result({std::make_shared<Atom>(std::move(atom))}, 1);
  result.outgrown |= left.outgrown || right.outgrown;
  return result;
}

/// `max(x, 0)`. So that equal atoms look alike, the operand is left with no
/// common factor and a positive first coefficient.
static Polynomial clampAtZero(const Polynomial &x) {
  if (x.outgrown || x.constant())
    return x.outgrown ? x : std::max<int64_t>(x.constantTerm(), 0);
  if (x.terms.begin()->second < 0)
    return clampAtZero(x * -1) + x;
  return makeAtom(Operation::Maximum, x.divideExactly(x.content()).value(), 0) *
         x.content();
}

/// `x / y`, rounded down. For a constant `y`, the atom's operand is left with
/// coefficients in `[0, y)`, no factor shared with `y`, and no quotient to
/// merge.
static Polynomial floorDivide(const Polynomial &x, const Polynomial &y) {
  int64_t divisor = y.constant().value_or(0);
  if (divisor <= 0 || x.outgrown)
    return x.divideExactly(y).value_or(makeAtom(Operation::FloorDivide, x, y));
  Polynomial whole, rest;
  for (const auto &[monomial, coefficient] : x.terms) {
    whole.add(monomial, apply(Operation::FloorDivide, coefficient, divisor));
    rest.add(monomial, apply(Operation::Modulo, coefficient, divisor));
  }
  if (rest.constant())
    return whole;
  Polynomial varying = rest - rest.constantTerm();
  if (int64_t common = std::gcd(varying.content(), divisor); common > 1)
    return whole + floorDivide(floorDivide(rest, common), divisor / common);
  // `(z / a + c) / b` is `(z + a * c) / (a * b)`.
  const auto &[monomial, coefficient] = *varying.terms.begin();
  const Atom &inner = *monomial.front();
  int64_t first = inner.right.constant().value_or(0);
  if (varying.terms.size() == 1 && monomial.size() == 1 && coefficient == 1 &&
      first > 0 && first <= INT32_MAX / divisor)
    return whole + floorDivide(inner.left + first * rest.constantTerm(),
                               first * divisor);
  return whole + makeAtom(Operation::FloorDivide, rest, divisor);
}

static Polynomial combine(Operation operation, const Polynomial &a,
                          const Polynomial &b) {
  switch (operation) {
  case Operation::Add:
    return a + b;
  case Operation::Multiply:
    return a * b;
  case Operation::FloorDivide:
    return floorDivide(a, b);
  case Operation::CeilDivide:
    return floorDivide(a + b - 1, b);
  case Operation::Modulo:
    return a - b * floorDivide(a, b);
  case Operation::Minimum:
    return a - clampAtZero(a - b);
  default:
    return b + clampAtZero(a - b);
  }
}

Polynomial Polynomial::read(const Expression &size, Ranges ranges) {
  auto leaf = [&](const Term &term) -> Polynomial {
    if (term.operation() == Operation::Constant)
      return term.value();
    Polynomial atom(
        {std::make_shared<Atom>(Atom{term.operation(), 0, 0, {term}})}, 1);
    if (static_cast<size_t>(term.value()) >= ranges.size())
      return atom;
    return atom * ranges[term.value()].step + ranges[term.value()].min;
  };
  return foldSize(size, leaf, combine);
}

static std::optional<Expression> spellIfValid(std::optional<Polynomial> size) {
  return size && !size->outgrown ? std::optional(size->spell()) : std::nullopt;
}

std::optional<Expression> pumice::simplifySize(const Expression &size) {
  return spellIfValid(Polynomial::read(size));
}

std::optional<Expression> pumice::divideSizeExactly(const Expression &size,
                                                    const Expression &divisor) {
  return spellIfValid(
      Polynomial::read(size).divideExactly(Polynomial::read(divisor)));
}

std::optional<int64_t> pumice::findSizeDivisor(const Expression &size,
                                               Ranges ranges) {
  Polynomial polynomial = Polynomial::read(size, ranges);
  return polynomial.outgrown ? std::nullopt
                             : std::optional(polynomial.content());
}
