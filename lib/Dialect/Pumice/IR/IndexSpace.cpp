#include "pumice/Dialect/Pumice/IR/Index.h"

namespace mlir::pumice {

using Kind = Atom::Kind;

Index IndexSpace::getVariable(Value value, int64_t count) {
  if (count <= 1)
    return 0;
  auto id = static_cast<unsigned>(atoms.size());
  return Index(&atoms.emplace_back(
      Atom{this, id, Kind::Variable, 0, 0, {0, count - 1}, 1, value}));
}

Index IndexSpace::getComponent(int64_t width) {
  return getAtom(Kind::Component, width, 0, {0, width - 1});
}

Index IndexSpace::getAtom(Kind kind, const Index &lhs, const Index &rhs,
                          Interval bounds) {
  if (bounds.min == bounds.max)
    return bounds.min;
  const Atom *&atom = unique[{kind, lhs, rhs}];
  if (!atom) {
    // Indices that are used fit 32 bits, however loose the analysis is.
    bounds = {std::max<int64_t>(bounds.min, -INT32_MAX),
              std::min<int64_t>(bounds.max, INT32_MAX)};
    auto width = kind == Kind::Component
                     ? static_cast<unsigned>(lhs.getOffset())
                     : getWidth({lhs, rhs});
    auto id = static_cast<unsigned>(atoms.size());
    atom =
        &atoms.emplace_back(Atom{this, id, kind, lhs, rhs, bounds, width, {}});
  }
  return Index(atom);
}

Index IndexSpace::atComponent(const Atom *atom, unsigned component) {
  if (atom->width == 1)
    return Index(atom);
  if (atom->kind == Kind::Component)
    return component;
  if (auto known = components.find({atom, component});
      known != components.end())
    return known->second;
  Index lhs = atom->lhs.atComponent(component),
        rhs = atom->rhs.atComponent(component);
  Index result = atom->kind == Kind::Product     ? lhs * rhs
                 : atom->kind == Kind::Quotient  ? lhs / rhs
                 : atom->kind == Kind::Remainder ? lhs % rhs
                                                 : minimum(lhs, rhs);
  return components[{atom, component}] = result;
}

/// Rounds down for any `lhs`, although kernels divide by variables unsigned.
static Index divideSigned(const Index &lhs, const Index &rhs) {
  if (rhs.getConstant() || lhs.getBounds().min >= 0)
    return lhs / rhs;
  return maximum(lhs, 0) / rhs - ceilDiv(maximum(0 - lhs, 0), rhs);
}

Index IndexSpace::getSize(AffineExpr size) {
  using enum format::Operation;
  auto leaf = [&](const format::Term &term) -> Index {
    if (term.operation() == Constant)
      return term.value();
    // Write the dimension as `step * count`, so that its alignment is known.
    AffineExpr dim = getAffineSymbolExpr(term.value(), size.getContext());
    int64_t step = dims.getDivisor(dim);
    Interval bounds = dims.getBounds(dim);
    return step * getAtom(Kind::Dimension, term.value(), step,
                          {bounds.min / step, bounds.max / step});
  };
  auto combine = [](format::Operation operation, Index &lhs, Index &rhs) {
    switch (operation) {
    case Add:
      return lhs + rhs;
    case Multiply:
      return lhs * rhs;
    case FloorDivide:
      return divideSigned(lhs, rhs);
    case CeilDivide:
      return divideSigned(lhs + rhs - 1, rhs);
    case Modulo:
      return rhs.getConstant() || lhs.getBounds().min >= 0
                 ? lhs % rhs
                 : lhs - divideSigned(lhs, rhs) * rhs;
    default:
      return operation == Minimum ? minimum(lhs, rhs) : maximum(lhs, rhs);
    }
  };
  return ::pumice::foldSize(toPostfix(size), leaf, combine);
}

Index IndexSpace::linearize(ArrayRef<Index> index, ArrayRef<AffineExpr> shape) {
  Index position;
  for (auto [i, size] : llvm::zip_equal(index, shape))
    if (size != 1)
      position = (position * getSize(size) + i).recombine();
  return position;
}

Indices IndexSpace::delinearize(Index position, ArrayRef<AffineExpr> shape) {
  Indices index(shape.size());
  const auto *outermost =
      llvm::find_if(shape, [](AffineExpr size) { return size != 1; });
  for (auto axis = std::ssize(shape) - 1; axis >= outermost - shape.begin();
       --axis) {
    Index size = getSize(shape[axis]);
    index[axis] = &shape[axis] == outermost ? position : position % size;
    position = position / size;
  }
  return index;
}

Indices IndexSpace::reshape(ArrayRef<Index> index, ArrayRef<AffineExpr> from,
                            ArrayRef<AffineExpr> to) {
  // Map each group of axes with equal element counts separately, so that the
  // axes that a reshape leaves alone need no division.
  Indices result;
  while (!from.empty() && !to.empty()) {
    MLIRContext *context = from.front().getContext();
    size_t i = 1, j = 1;
    while (!areEqual(getProduct(from.take_front(i), context),
                     getProduct(to.take_front(j), context)) &&
           (i < from.size() || j < to.size())) {
      bool smaller = dims.getMaxElements(from.take_front(i)) <
                     dims.getMaxElements(to.take_front(j));
      ++((smaller && i < from.size()) || j == to.size() ? i : j);
    }
    result.append(delinearize(
        linearize(index.take_front(i), from.take_front(i)), to.take_front(j)));
    index = index.drop_front(i);
    from = from.drop_front(i);
    to = to.drop_front(j);
  }
  result.append(to.size(), 0);
  return result;
}

} // namespace mlir::pumice
