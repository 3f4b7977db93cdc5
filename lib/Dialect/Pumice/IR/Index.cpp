#include "pumice/Dialect/Pumice/IR/Index.h"

#include <numeric>

namespace mlir::pumice {

using Kind = Atom::Kind;

std::optional<int64_t> Index::getConstant() const {
  return terms.empty() ? std::optional(offset) : std::nullopt;
}

Interval Index::getBounds() const {
  Interval bounds{offset, offset};
  for (auto [atom, factor] : terms) {
    bounds.min += factor * (factor > 0 ? atom->bounds.min : atom->bounds.max);
    bounds.max += factor * (factor > 0 ? atom->bounds.max : atom->bounds.min);
  }
  return bounds;
}

int64_t Index::getDivisor() const {
  int64_t divisor = std::abs(offset);
  for (Term term : terms)
    divisor = std::gcd(divisor, term.factor);
  return divisor;
}

unsigned Index::getWidth() const {
  unsigned width = 1;
  for (Term term : terms)
    width = std::max(width, term.atom->width);
  return width;
}

Index Index::atComponent(unsigned component) const {
  Index result = offset;
  for (auto [atom, factor] : terms)
    result = result + atom->space->atComponent(atom, component) * factor;
  return result;
}

bool Index::operator<(const Index &other) const {
  if (offset != other.offset)
    return offset < other.offset;
  return std::ranges::lexicographical_compare(
      terms, other.terms, [](Term a, Term b) {
        return std::pair(a.atom->id, a.factor) <
               std::pair(b.atom->id, b.factor);
      });
}

Index operator+(const Index &lhs, const Index &rhs) {
  Index sum = lhs;
  sum.offset += rhs.offset;
  for (Index::Term term : rhs.terms) {
    auto *place = llvm::partition_point(sum.terms, [&](Index::Term other) {
      return other.atom->id < term.atom->id;
    });
    if (place == sum.terms.end() || place->atom != term.atom)
      sum.terms.insert(place, term);
    else if (place->factor + term.factor == 0)
      sum.terms.erase(place);
    else
      place->factor += term.factor;
  }
  return sum;
}

static IndexSpace &getSpace(const Index &lhs, const Index &rhs) {
  return *(lhs.getConstant() ? rhs : lhs).getTerms().front().atom->space;
}

static Index multiplyAtoms(const Atom *a, const Atom *b) {
  if (a->id > b->id)
    std::swap(a, b);
  Interval x = a->bounds, y = b->bounds;
  auto [min, max] =
      std::minmax({x.min * y.min, x.min * y.max, x.max * y.min, x.max * y.max});
  return a->space->getAtom(Kind::Product, Index(a), Index(b), {min, max});
}

Index operator*(const Index &lhs, const Index &rhs) {
  if (rhs.terms.empty()) {
    Index product = rhs.offset == 0 ? Index() : lhs;
    product.offset *= rhs.offset;
    for (Index::Term &term : product.terms)
      term.factor *= rhs.offset;
    return product;
  }
  Index product = lhs * rhs.offset + (rhs - rhs.offset) * lhs.offset;
  for (auto [a, p] : lhs.terms)
    for (auto [b, q] : rhs.terms)
      product = product + multiplyAtoms(a, b) * (p * q);
  return product;
}

namespace {
/// `high * base + low`, where the least value of `low` is in `[0, base)`.
struct Digits {
  Index high, low;
  int64_t base;

  Digits(const Index &index, int64_t base)
      : low(index.getOffset()), base(base) {
    for (auto [atom, factor] : index.getTerms()) {
      if (factor % base == 0)
        high = high + Index(atom) * (factor / base);
      else
        low = low + Index(atom) * factor;
    }
    int64_t carry = llvm::divideFloorSigned(low.getBounds().min, base);
    high = high + carry;
    low = low - carry * base;
  }

  bool neverCarries() const { return low.getBounds().max < base; }
};
} // namespace

/// Finds a part of `index` too small to matter when dividing by `divisor`: in
/// `(8 * x + component) / 64`, the component.
static std::optional<Digits> findSmallPart(const Index &index,
                                           int64_t divisor) {
  std::optional<Digits> best;
  for (Index::Term term : index.getTerms()) {
    int64_t base = std::gcd(term.factor, divisor);
    if (base <= (best ? best->base : 1))
      continue;
    if (Digits digits(index, base); digits.neverCarries())
      best = digits;
  }
  return best;
}

/// The atom, if `index` is nothing but `something / c` or `something % c`.
static const Atom *matchByConstant(const Index &index, Kind kind) {
  if (index.getTerms().size() != 1)
    return nullptr;
  const Atom *atom = index.getTerms().front().atom;
  bool matches =
      index == Index(atom) && atom->kind == kind && atom->rhs.getConstant();
  return matches ? atom : nullptr;
}

/// Replaces a divisor of 0, which only an empty tensor has, by 1.
static Index asDivisor(const Index &index) { return index == 0 ? 1 : index; }

Index operator/(const Index &lhs, const Index &rhs) {
  if (!rhs.getConstant()) {
    int64_t max = std::max<int64_t>(lhs.getBounds().max, 0) /
                  std::max<int64_t>(rhs.getBounds().min, 1);
    // Dividing by the constant factor first lets the component drop out.
    if (int64_t factor = rhs.getDivisor(); factor > 1)
      return lhs / factor / (rhs / factor);
    return getSpace(lhs, rhs).getAtom(Kind::Quotient, lhs, rhs, {0, max});
  }
  int64_t divisor = asDivisor(rhs).offset;
  Digits digits(lhs, divisor);
  const Index &rest = digits.low;
  if (digits.neverCarries())
    return digits.high;
  if (std::optional<Digits> small = findSmallPart(rest, divisor))
    return digits.high + small->high / (divisor / small->base);
  if (const Atom *inner = matchByConstant(rest, Kind::Quotient))
    return digits.high + inner->lhs / (inner->rhs * divisor);
  if (const Atom *inner = matchByConstant(rest, Kind::Remainder);
      inner && inner->rhs.offset % divisor == 0)
    return digits.high + inner->lhs / divisor % (inner->rhs / divisor);
  return digits.high + getSpace(rest, rest)
                           .getAtom(Kind::Quotient, rest, divisor,
                                    {0, rest.getBounds().max / divisor});
}

Index operator%(const Index &lhs, const Index &rhs) {
  if (!rhs.getConstant()) {
    if (int64_t factor = rhs.getDivisor(); factor > 1)
      return lhs / factor % (rhs / factor) * factor + lhs % factor;
    int64_t max = std::min(lhs.getBounds().max, rhs.getBounds().max - 1);
    return getSpace(lhs, rhs).getAtom(Kind::Remainder, lhs, rhs,
                                      {0, std::max<int64_t>(max, 0)});
  }
  int64_t divisor = asDivisor(rhs).offset;
  Digits digits(lhs, divisor);
  const Index &rest = digits.low;
  if (digits.neverCarries())
    return rest;
  if (std::optional<Digits> small = findSmallPart(rest, divisor))
    return small->high % (divisor / small->base) * small->base + small->low;
  if (const Atom *inner = matchByConstant(rest, Kind::Remainder);
      inner && inner->rhs.offset % divisor == 0)
    return inner->lhs % divisor;
  return getSpace(rest, rest)
      .getAtom(Kind::Remainder, rest, divisor, {0, divisor - 1});
}

Index minimum(const Index &lhs, const Index &rhs) {
  Interval gap = (rhs - lhs).getBounds(), a = lhs.getBounds(),
           b = rhs.getBounds();
  if (gap.min >= 0)
    return lhs;
  if (gap.max <= 0)
    return rhs;
  return getSpace(lhs, rhs).getAtom(
      Kind::Minimum, lhs, rhs,
      {std::min(a.min, b.min), std::min(a.max, b.max)});
}

/// `sum` with one remainder merged into the digit above it, if it has that
/// digit.
static std::optional<Index> mergeDigit(const Index &sum) {
  auto replace = [&](const Index &digits,
                     const Index &whole) -> std::optional<Index> {
    bool present = llvm::all_of(digits.getTerms(), [&](Index::Term term) {
      return llvm::is_contained(sum.getTerms(), term);
    });
    if (!present || digits == whole)
      return std::nullopt;
    return sum - digits + whole;
  };
  for (auto [low, factor] : sum.getTerms()) {
    if (low->kind != Kind::Remainder)
      continue;
    const Index &whole = low->lhs, &base = low->rhs;
    Index above = whole / base;
    if (auto merged =
            replace((above * base + Index(low)) * factor, whole * factor))
      return merged;
    for (Index::Term high : sum.getTerms()) {
      if (high.atom->kind != Kind::Remainder || !base.getConstant() ||
          !high.atom->rhs.getConstant() ||
          high.factor != factor * base.getOffset())
        continue;
      const Index &modulus = high.atom->rhs;
      if (auto merged = replace((above % modulus * base + Index(low)) * factor,
                                whole % (modulus * base) * factor))
        return merged;
    }
  }
  return std::nullopt;
}

Index Index::recombine() const {
  // Merging only simplifies, so stopping early is safe.
  constexpr int kMaxMerges = 32;
  Index sum = *this;
  for (int i = 0; i < kMaxMerges; ++i) {
    std::optional<Index> merged = mergeDigit(sum);
    if (!merged)
      break;
    sum = *merged;
  }
  return sum;
}

unsigned getWidth(ArrayRef<Index> index) {
  unsigned width = 1;
  for (const Index &i : index)
    width = std::max(width, i.getWidth());
  return width;
}

Indices atComponent(ArrayRef<Index> index, unsigned component) {
  return llvm::map_to_vector<4>(
      index, [&](const Index &i) { return i.atComponent(component); });
}

Indices broadcastIndex(ArrayRef<Index> index, ArrayRef<AffineExpr> source) {
  Indices result(index.take_back(source.size()));
  for (auto [i, size] : llvm::zip(result, source))
    if (size == 1)
      i = 0;
  return result;
}

} // namespace mlir::pumice
