#include "pumice/Format/Size.h"

#include "pumice/Format/ElementType.h"

#include <algorithm>

using namespace pumice;
using format::Operation;
using format::SizeT;
using format::Term;

static constexpr size_t maxTerms = 4096;

static bool isLeaf(const Term &term) {
  return term.operation() == Operation::Constant ||
         term.operation() == Operation::Dimension;
}

/// Nothing on overflow. A divisor must be positive.
static std::optional<int64_t> apply(Operation operation, int64_t a, int64_t b) {
  int64_t result = 0;
  switch (operation) {
  case Operation::Add:
    if (__builtin_add_overflow(a, b, &result))
      return std::nullopt;
    return result;
  case Operation::Multiply:
    if (__builtin_mul_overflow(a, b, &result))
      return std::nullopt;
    return result;
  case Operation::FloorDivide:
    return a / b - (a % b < 0);
  case Operation::CeilDivide:
    return a / b + (a % b > 0);
  case Operation::Modulo:
    return a % b + (a % b < 0 ? b : 0);
  default:
    return std::nullopt;
  }
}

static Result<Interval> apply(Operation operation, Interval a, Interval b) {
  bool divides =
      operation != Operation::Add && operation != Operation::Multiply;
  if (divides && b.min <= 0)
    return fail(ErrorCode::InvalidModule, "a size may divide by ", b.min);
  if (operation == Operation::Modulo && (a.min != a.max || b.min != b.max))
    return Interval{0, a.min >= 0 ? std::min(a.max, b.max - 1) : b.max - 1};

  // The other operations are monotonic in each operand.
  Interval result{INT64_MAX, INT64_MIN};
  for (int64_t x : {a.min, a.max}) {
    for (int64_t y : {b.min, b.max}) {
      std::optional<int64_t> corner = apply(operation, x, y);
      if (!corner)
        return fail(ErrorCode::InvalidModule, "a size may overflow 64 bits");
      result = {std::min(result.min, *corner), std::max(result.max, *corner)};
    }
  }
  return result;
}

Result<Interval> pumice::boundSize(const SizeT &size, Dimensions dimensions) {
  if (size.terms.size() > maxTerms)
    return fail(ErrorCode::InvalidModule, "a size has ", size.terms.size(),
                " terms; the limit is ", maxTerms);
  std::vector<Interval> stack;
  for (const Term &term : size.terms) {
    if (term.operation() > Operation::MAX)
      return fail(ErrorCode::InvalidModule, "a size has the unknown operation ",
                  static_cast<int>(term.operation()));
    if (term.operation() == Operation::Constant) {
      stack.push_back({term.value(), term.value()});
    } else if (term.operation() == Operation::Dimension) {
      if (static_cast<uint64_t>(term.value()) >= dimensions.size())
        return fail(ErrorCode::InvalidModule, "a size uses dimension ",
                    term.value(), " of ", dimensions.size());
      const format::DimensionT &dimension = *dimensions[term.value()];
      stack.push_back({dimension.min, dimension.max});
    } else {
      if (stack.size() < 2)
        return fail(ErrorCode::InvalidModule, "a size lacks an operand");
      Interval right = stack.back();
      stack.pop_back();
      PUMICE_ASSIGN(stack.back(), apply(term.operation(), stack.back(), right));
    }
  }
  if (stack.size() != 1)
    return fail(ErrorCode::InvalidModule, "a size gives ", stack.size(),
                " values instead of one");
  if (stack.back().max < 0)
    return fail(ErrorCode::InvalidModule, "a size is negative");
  return stack.back();
}

Result<uint64_t> pumice::boundBytes(const format::TensorT &tensor,
                                    Dimensions dimensions) {
  uint64_t bytes = elementBytes(tensor.element_type);
  bool empty = false;
  for (const auto &size : tensor.shape) {
    PUMICE_ASSIGN(Interval bounds, boundSize(*size, dimensions));
    empty |= bounds.max == 0;
    uint64_t extent = std::max<int64_t>(bounds.max, 1);
    if (extent > maxBufferBytes / bytes)
      return fail(ErrorCode::InvalidModule, "larger than the limit of ",
                  maxBufferBytes, " bytes");
    bytes *= extent;
  }
  return empty ? 0 : bytes;
}

int64_t pumice::evaluateSize(const SizeT &size,
                             std::span<const uint32_t> values) {
  // Each operand on the stack needs one more term to consume it.
  int64_t stack[maxTerms / 2];
  size_t depth = 0;
  stack[0] = 0;
  for (const Term &term : size.terms) {
    if (term.operation() == Operation::Constant) {
      stack[depth++] = term.value();
    } else if (term.operation() == Operation::Dimension) {
      stack[depth++] = values[term.value()];
    } else {
      --depth;
      stack[depth - 1] =
          apply(term.operation(), stack[depth - 1], stack[depth]).value();
    }
  }
  return stack[0];
}

bool pumice::isStatic(const SizeT &size) {
  return std::ranges::none_of(size.terms, [](const Term &term) {
    return term.operation() == Operation::Dimension;
  });
}

std::optional<size_t> pumice::asDimension(const SizeT &size) {
  if (size.terms.size() != 1 || isStatic(size))
    return std::nullopt;
  return size.terms.front().value();
}

static std::string print(Operation operation, const std::string &a,
                         const std::string &b) {
  switch (operation) {
  case Operation::Add:
    return concat('(', a, " + ", b, ')');
  case Operation::Multiply:
    return concat(a, " * ", b);
  case Operation::FloorDivide:
    return concat("floordiv(", a, ", ", b, ')');
  case Operation::CeilDivide:
    return concat("ceildiv(", a, ", ", b, ')');
  default:
    return concat("mod(", a, ", ", b, ')');
  }
}

std::string pumice::printSize(const SizeT &size, Dimensions dimensions) {
  std::vector<std::string> stack;
  for (const Term &term : size.terms) {
    if (isLeaf(term)) {
      stack.push_back(term.operation() == Operation::Constant
                          ? std::to_string(term.value())
                          : dimensions[term.value()]->name);
      continue;
    }
    std::string right = std::move(stack.back());
    stack.pop_back();
    stack.back() = print(term.operation(), stack.back(), right);
  }
  return stack.back();
}
