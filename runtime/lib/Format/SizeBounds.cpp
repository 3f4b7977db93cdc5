// Tight bounds for sizes, by branch and bound. Algebra gives a lower bound on
// the least value, and any value that the size takes is an upper bound on it.
// While the two differ, the dimensions' ranges are halved and searched.

#include "Polynomial.h"
#include "pumice/Format/ElementType.h"

#include <numeric>

using namespace pumice;

/// For each dimension, the steps from its least value that are in question.
using Box = std::vector<Interval>;
/// Empty means unbounded, and rightly compares below every number.
using LowerBound = std::optional<int64_t>;

namespace {

/// Bounds polynomials over one box, by removing their atoms one at a time.
class Estimator {
public:
  Estimator(const Box &box, int64_t &budget) : box(box), budget(budget) {}

  LowerBound least(const Polynomial &size) {
    std::optional<Interval> sum = Interval{};
    Factor outermost;
    for (const auto &[monomial, coefficient] : size.terms) {
      std::optional<Interval> product = Interval{coefficient, coefficient};
      for (const Factor &atom : monomial) {
        product = apply(Operation::Multiply, product, bound(atom));
        outermost = outermost ? std::min(outermost, atom, TermOrder()) : atom;
      }
      sum = apply(Operation::Add, sum, product);
    }
    if (!sum || size.outgrown)
      return std::nullopt;
    budget -= static_cast<int64_t>(size.weight);
    if (budget < 0 || size.terms.size() - size.terms.count({}) < 2)
      return sum->min;
    return std::max<LowerBound>(sum->min, leastWithout(outermost, size));
  }

private:
  std::optional<Interval> bound(const Polynomial &size) {
    LowerBound low = least(size), high = least(size * -1);
    return low && high ? std::optional(Interval{*low, -*high}) : std::nullopt;
  }

  std::optional<Interval> bound(const Factor &atom) {
    if (atom->operation == Operation::Dimension)
      return box[atom->spelling.front().value()];
    if (!known.contains(atom))
      known[atom] =
          apply(atom->operation, bound(atom->left), bound(atom->right));
    return known[atom];
  }

  LowerBound leastWithout(const Factor &atom, const Polynomial &size) {
    Polynomial rest, multiple;
    std::tie(rest, multiple) = size.split(atom);
    bool rises = least(multiple) >= 0,
         falls = !rises && least(multiple * -1) >= 0;
    // The least of `base + multiple * x`, for x from `low` to `high`.
    auto between = [&](const Polynomial &base, const Polynomial &multiple,
                       const Polynomial &low, const Polynomial &high) {
      LowerBound first = least(base + multiple * (falls ? high : low));
      return rises || falls ? first
                            : std::min(first, least(base + multiple * high));
    };
    Interval range = bound(atom).value();
    LowerBound alone = between(rest, multiple, range.min, range.max);
    if (atom->operation == Operation::Dimension || range.min == range.max)
      return alone;

    // The atom is also tied to its operand, which the rest may hold too.
    const Polynomial &x = atom->left, &y = atom->right;
    if (atom->operation == Operation::Maximum) {
      LowerBound atX = least(rest + multiple * x),
                 atZero = least(x) >= 0 ? atX : least(rest);
      return std::max(alone,
                      rises ? std::max(atX, atZero) : std::min(atX, atZero));
    }
    // `y * (x / y)` is from `x - y + 1` to `x`.
    int64_t scale = y.constant().value_or(1);
    std::optional<Polynomial> times = (multiple * scale).divideExactly(y);
    LowerBound scaled =
        times ? between(rest * scale, *times, x - y + 1, x) : std::nullopt;
    return std::max(alone, scaled ? apply(Operation::CeilDivide, *scaled, scale)
                                  : std::nullopt);
  }

  const Box &box;
  int64_t &budget;
  std::map<Factor, std::optional<Interval>> known;
};

/// Finds the least value of `sign * size`.
class Search {
public:
  Search(const Expression &size, Ranges ranges, int64_t sign)
      : size(size), ranges(ranges), sign(sign) {}

  /// `known` is a bound that already holds.
  int64_t run(int64_t known) {
    Box whole;
    for (const format::Term &term : size)
      if (term.operation() == Operation::Dimension) {
        auto [min, max, step] = ranges[term.value()];
        whole.resize(std::max<size_t>(whole.size(), term.value() + 1));
        whole[term.value()].max = (max - min) / step;
      }
    probe(whole);
    if (lowest == known)
      return known;
    polynomial = Polynomial::read(size, ranges) * sign;
    std::multimap<int64_t, Box> open{estimate(whole, known)};
    while (open.begin()->first < lowest && budget > 0) {
      auto worst = open.extract(open.begin());
      for (Estimate &half : halve(worst.mapped(), worst.key())) {
        probe(half.second);
        open.insert(open.lower_bound(half.first), std::move(half));
      }
    }
    return std::min(lowest, open.begin()->first);
  }

private:
  using Estimate = std::pair<int64_t, Box>;

  Estimate estimate(const Box &box, int64_t known) {
    budget -= std::ssize(size) + std::ssize(box);
    LowerBound least = Estimator(box, budget).least(polynomial);
    return {std::max(known, least.value_or(known)), box};
  }

  /// Splits `box` along the dimension where that raises the estimates most. A
  /// single point has no halves, and its value is known.
  std::array<Estimate, 2> halve(const Box &box, int64_t known) {
    std::array<Estimate, 2> best{{{lowest, box}, {lowest, box}}};
    std::optional<std::tuple<int64_t, int64_t, int64_t>> bestGain;
    for (size_t i = 0; i < box.size(); ++i) {
      if (box[i].min == box[i].max || (bestGain && budget < 0))
        continue;
      Box low = box, high = box;
      low[i].max = std::midpoint(box[i].min, box[i].max);
      high[i].min = low[i].max + 1;
      std::array halves{estimate(low, known), estimate(high, known)};
      auto [worse, better] = std::minmax(halves[0].first, halves[1].first);
      std::tuple gain(better, worse, box[i].max - box[i].min);
      if (gain > bestGain)
        std::tie(best, bestGain) = std::tie(halves, gain);
    }
    return best;
  }

  /// Looks for a low value among the corners, moving one dimension at a time.
  void probe(const Box &box) {
    for (bool fromTop : {false, true}) {
      auto end = [&](size_t i, bool top) {
        return ranges[i].min + ranges[i].step * (top ? box[i].max : box[i].min);
      };
      std::vector<uint32_t> values(box.size());
      for (size_t i = 0; i < box.size(); ++i)
        values[i] = end(i, fromTop);
      int64_t value = sign * evaluateSize(size, values);
      for (size_t i = 0; i < box.size(); ++i) {
        if (box[i].min == box[i].max)
          continue;
        budget -= std::ssize(size);
        values[i] = end(i, !fromTop);
        int64_t moved = sign * evaluateSize(size, values);
        values[i] = end(i, fromTop != (moved < value));
        value = std::min(value, moved);
      }
      lowest = std::min(lowest, value);
    }
  }

  const Expression &size;
  Ranges ranges;
  int64_t sign;
  Polynomial polynomial;
  int64_t lowest = INT64_MAX;
  /// The terms left to visit, which keeps a search to a few milliseconds.
  int64_t budget = 100'000;
};

} // namespace

Result<Interval> pumice::boundSize(const Expression &size, Ranges ranges) {
  PUMICE_ASSIGN(Interval loose, verifySize(size, ranges));
  if (size.size() == 1 || loose.min == loose.max || loose.min == INT64_MIN)
    return loose;
  auto search = [&] {
    return Interval{Search(size, ranges, 1).run(loose.min),
                    -Search(size, ranges, -1).run(-loose.max)};
  };
  // A compiler asks about the same intricate size thousands of times.
  constexpr size_t minRememberedTerms = 8, maxRemembered = 1024;
  if (size.size() < minRememberedTerms)
    return search();
  std::vector<int64_t> key;
  for (const format::Term &term : size) {
    key.insert(key.end(),
               {static_cast<int64_t>(term.operation()), term.value()});
    if (term.operation() == Operation::Dimension) {
      auto [min, max, step] = ranges[term.value()];
      key.insert(key.end(), {min, max, step});
    }
  }
  thread_local std::map<std::vector<int64_t>, Interval> remembered;
  if (remembered.size() == maxRemembered)
    remembered.clear();
  if (!remembered.contains(key))
    remembered[key] = search();
  return remembered[key];
}

Result<uint64_t> pumice::boundBytes(const format::TensorT &tensor,
                                    Ranges ranges, decltype(boundSize) bound) {
  uint64_t bytes = elementBytes(tensor.element_type);
  bool empty = false;
  for (const auto &size : tensor.shape) {
    PUMICE_ASSIGN(Interval bounds, bound(size->terms, ranges));
    if (bounds.max < 0)
      return fail(ErrorCode::InvalidModule, "a size is negative");
    empty |= bounds.max == 0;
    uint64_t extent = std::max<int64_t>(bounds.max, 1);
    if (extent > maxBufferBytes / bytes)
      return fail(ErrorCode::InvalidModule, "larger than the limit of ",
                  maxBufferBytes, " bytes");
    bytes *= extent;
  }
  return empty ? 0 : bytes;
}
