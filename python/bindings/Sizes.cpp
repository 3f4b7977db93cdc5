#include "Bindings.h"
#include "pumice/Format/Size.h"

#include <nanobind/stl/array.h>
#include <nanobind/stl/function.h>

namespace pumice::python {

using Terms = std::vector<std::pair<uint8_t, int64_t>>;

static Expression toExpression(const Terms &terms) {
  Expression size;
  for (auto [operation, value] : terms)
    size.emplace_back(static_cast<format::Operation>(operation), value);
  return size;
}

static std::optional<Terms> toTerms(const std::optional<Expression> &size) {
  Terms terms;
  for (const format::Term &term : size.value_or(Expression()))
    terms.emplace_back(static_cast<uint8_t>(term.operation()), term.value());
  return size ? std::optional(terms) : std::nullopt;
}

static std::optional<std::pair<int64_t, int64_t>>
bound(const Terms &size, const std::vector<std::array<uint32_t, 3>> &given) {
  std::vector<Range> ranges;
  ranges.reserve(given.size());
  for (auto [min, max, step] : given)
    ranges.push_back({min, max, step});
  Result<Interval> bounds = boundSize(toExpression(size), ranges);
  return bounds ? std::optional(std::pair(bounds->min, bounds->max))
                : std::nullopt;
}

void bindSizes(nb::module_ &module) {
  module.def("simplify_size", [](const Terms &size) {
    return toTerms(simplifySize(toExpression(size)));
  });
  module.def("divide_size_exactly", [](const Terms &a, const Terms &b) {
    return toTerms(divideSizeExactly(toExpression(a), toExpression(b)));
  });
  module.def("bound_size", bound);
  module.def("print_size", [](const Terms &size,
                              const std::function<std::string(size_t)> &name,
                              std::string_view floorDivide) {
    return printInfix(toExpression(size), name, floorDivide);
  });
}

} // namespace pumice::python
