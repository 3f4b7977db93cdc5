#include "pumice/Format/Size.h"

using namespace pumice;
using format::Term;

std::vector<Range> pumice::rangesOf(Dimensions dimensions) {
  std::vector<Range> ranges;
  for (const auto &dimension : dimensions)
    ranges.push_back({dimension->min, dimension->max, dimension->step});
  return ranges;
}

Result<Interval> pumice::verifySize(const Expression &size, Ranges ranges) {
  auto invalid = [](const auto &...parts) {
    return fail(ErrorCode::InvalidModule, "a size ", parts...);
  };
  if (size.size() > maxSizeTerms)
    return invalid("has ", size.size(), " terms; the limit is ", maxSizeTerms);
  std::vector<Interval> stack;
  for (const Term &term : size) {
    if (term.operation() > Operation::MAX)
      return invalid("has the unknown operation ",
                     static_cast<int>(term.operation()));
    if (term.operation() == Operation::Constant) {
      stack.push_back({term.value(), term.value()});
    } else if (term.operation() == Operation::Dimension) {
      if (static_cast<uint64_t>(term.value()) >= ranges.size())
        return invalid("uses dimension ", term.value(), " of ", ranges.size());
      stack.push_back({ranges[term.value()].min, ranges[term.value()].max});
    } else {
      if (stack.size() < 2)
        return invalid("lacks an operand");
      Interval right = stack.back();
      stack.pop_back();
      if (divides(term.operation()) && right.min <= 0)
        return invalid("may divide by ", right.min);
      auto result = apply(term.operation(), stack.back(), right);
      if (!result)
        return invalid("may overflow 64 bits");
      stack.back() = *result;
    }
  }
  if (stack.size() != 1)
    return invalid("gives ", stack.size(), " values instead of one");
  return stack.back();
}

int64_t pumice::evaluateSize(const Expression &size,
                             std::span<const uint32_t> values) {
  // Each operand on the stack needs one more term to consume it.
  int64_t stack[maxSizeTerms / 2];
  size_t depth = 0;
  stack[0] = 0;
  for (const Term &term : size) {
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

bool pumice::isStatic(const Expression &size) {
  return std::ranges::count(size, Operation::Dimension, &Term::operation) == 0;
}

std::optional<size_t> pumice::asDimension(const Expression &size) {
  if (size.size() != 1 || isStatic(size))
    return std::nullopt;
  return size.front().value();
}

static std::string_view nameOf(Operation operation) {
  constexpr std::string_view names[] = {
      "", "", "+", "*", "floordiv", "ceildiv", "mod", "min", "max"};
  return names[static_cast<size_t>(operation)];
}

std::string pumice::printSize(const Expression &size, Dimensions dimensions) {
  auto leaf = [&](const Term &term) {
    return term.operation() == Operation::Constant
               ? std::to_string(term.value())
               : dimensions[term.value()]->name;
  };
  return foldSize(size, leaf, [](Operation operation, auto &a, auto &b) {
    return operation == Operation::Add ? concat('(', a, " + ", b, ')')
           : operation == Operation::Multiply
               ? concat(a, " * ", b)
               : concat(nameOf(operation), '(', a, ", ", b, ')');
  });
}

namespace {
/// The sign is kept apart, so that `a + b * -1` can become `a - b`.
struct Infix {
  std::string magnitude;
  bool negative = false, isSum = false, isProduct = false;

  std::string text() const { return (negative ? "-" : "") + magnitude; }
  std::string factor() const {
    return isSum ? '(' + magnitude + ')' : magnitude;
  }
  std::string operand() const {
    return isSum || isProduct || negative ? '(' + text() + ')' : magnitude;
  }
};
} // namespace

std::string pumice::printInfix(const Expression &size,
                               const std::function<std::string(size_t)> &name,
                               std::string_view floorDivide) {
  auto leaf = [&](const Term &term) -> Infix {
    if (term.operation() == Operation::Dimension)
      return {name(term.value())};
    return {std::to_string(term.value()).substr(term.value() < 0),
            term.value() < 0};
  };
  auto combine = [&](Operation operation, Infix &a, Infix &b) -> Infix {
    if (operation == Operation::Add)
      return {a.text() + (b.negative ? " - " : " + ") + b.magnitude, false,
              true};
    if (operation == Operation::Multiply)
      return {a.factor() + (b.magnitude == "1" ? "" : " * " + b.factor()),
              a.negative != b.negative, false, true};
    std::string_view word =
        operation == Operation::FloorDivide ? floorDivide : nameOf(operation);
    if (divides(operation))
      return {concat('(', a.operand(), ' ', word, ' ', b.operand(), ')')};
    return {concat(word, '(', a.text(), ", ", b.text(), ')')};
  };
  return foldSize(size, leaf, combine).text();
}
