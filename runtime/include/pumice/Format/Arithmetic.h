// The operations of a size, on numbers and on intervals. Each gives nothing if
// it might overflow, or divide by anything that is not positive.

#ifndef PUMICE_FORMAT_ARITHMETIC_H
#define PUMICE_FORMAT_ARITHMETIC_H

#include "pumice/Format/Module_generated.h"

#include <algorithm>
#include <optional>

namespace pumice {

using format::Operation;

/// Both ends are included.
struct Interval {
  int64_t min = 0, max = 0;

  bool operator==(const Interval &) const = default;
};

inline bool divides(Operation operation) {
  return operation == Operation::FloorDivide ||
         operation == Operation::CeilDivide || operation == Operation::Modulo;
}

inline std::optional<int64_t> apply(Operation operation, int64_t a, int64_t b) {
  if (divides(operation) && b <= 0)
    return std::nullopt;
  // The least integer is left out, so that every result can be negated.
  int64_t result = 0;
  auto unless = [&](bool overflows) {
    return overflows || result == INT64_MIN ? std::nullopt
                                            : std::optional(result);
  };
  switch (operation) {
  case Operation::Add:
    return unless(__builtin_add_overflow(a, b, &result));
  case Operation::Multiply:
    return unless(__builtin_mul_overflow(a, b, &result));
  case Operation::FloorDivide:
    return a / b - (a % b < 0);
  case Operation::CeilDivide:
    return a / b + (a % b > 0);
  case Operation::Modulo:
    return a % b + (a % b < 0 ? b : 0);
  default:
    return operation == Operation::Minimum ? std::min(a, b) : std::max(a, b);
  }
}

inline std::optional<Interval> apply(Operation operation,
                                     std::optional<Interval> a,
                                     std::optional<Interval> b) {
  if (!a || !b)
    return std::nullopt;
  // All operations but the remainder are monotonic in each operand.
  Interval result{INT64_MAX, INT64_MIN};
  for (int64_t x : {a->min, a->max}) {
    for (int64_t y : {b->min, b->max}) {
      std::optional<int64_t> corner = apply(operation, x, y);
      if (!corner)
        return std::nullopt;
      result = {std::min(result.min, *corner), std::max(result.max, *corner)};
    }
  }
  if (operation == Operation::Modulo && (a->min != a->max || b->min != b->max))
    return Interval{0, a->min >= 0 ? std::min(a->max, b->max - 1) : b->max - 1};
  return result;
}

} // namespace pumice

#endif // PUMICE_FORMAT_ARITHMETIC_H
