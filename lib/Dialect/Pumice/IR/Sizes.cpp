#include "pumice/Dialect/Pumice/IR/Sizes.h"

#include "mlir/IR/BuiltinOps.h"

namespace mlir::pumice {

Shape getShape(Type tensor) {
  auto type = cast<RankedTensorType>(tensor);
  auto encoding = dyn_cast_if_present<SizesAttr>(type.getEncoding());
  Shape shape;
  unsigned dynamic = 0;
  for (int64_t size : type.getShape()) {
    if (!ShapedType::isDynamic(size))
      shape.push_back(getAffineConstantExpr(size, type.getContext()));
    else if (encoding)
      shape.push_back(encoding.getSizes()[dynamic++]);
    else // Refused by pumice-verify-model; op verifiers run before it.
      shape.push_back(getAffineSymbolExpr(kMaxDims, type.getContext()));
  }
  return shape;
}

Shape getShape(ArrayRef<int64_t> sizes, MLIRContext *context) {
  return Shape(getAffineConstantExprs(sizes, context));
}

std::optional<int64_t> getStaticSize(AffineExpr size) {
  if (auto constant = dyn_cast<AffineConstantExpr>(size))
    return constant.getValue();
  return std::nullopt;
}

RankedTensorType getTensorType(ArrayRef<AffineExpr> shape, Type element) {
  SmallVector<int64_t> sizes;
  Shape dynamic;
  for (AffineExpr size : shape) {
    sizes.push_back(getStaticSize(size).value_or(ShapedType::kDynamic));
    if (!getStaticSize(size))
      dynamic.push_back(size);
  }
  return RankedTensorType::get(
      sizes, element,
      dynamic.empty() ? nullptr
                      : SizesAttr::get(element.getContext(), dynamic));
}

AffineExpr getProduct(ArrayRef<AffineExpr> sizes, MLIRContext *context) {
  AffineExpr product = getAffineConstantExpr(1, context);
  for (AffineExpr size : sizes)
    product = product * size;
  return product;
}

/// AffineExpr has no minimum or maximum, and sizes have no use for its loop
/// dimensions. So `min(a, b)` is held as `a mod (b mod d0)`, and `max` with d1.
/// MLIR simplifies a remainder only by a constant, and leaves these whole.
static AffineExpr getExtreme(AffineExpr lhs, AffineExpr rhs, unsigned marker) {
  return lhs % (rhs % getAffineDimExpr(marker, lhs.getContext()));
}

AffineExpr getMinimum(AffineExpr lhs, AffineExpr rhs) {
  return getExtreme(lhs, rhs, 0);
}

AffineExpr getMaximum(AffineExpr lhs, AffineExpr rhs) {
  return getExtreme(lhs, rhs, 1);
}

::pumice::Expression toPostfix(AffineExpr size) {
  using enum format::Operation;
  ::pumice::Expression terms;
  int heldRemainders = 0;
  size.walk([&](AffineExpr part) {
    AffineExprKind kind = part.getKind();
    if (auto constant = dyn_cast<AffineConstantExpr>(part)) {
      terms.emplace_back(Constant, constant.getValue());
    } else if (auto symbol = dyn_cast<AffineSymbolExpr>(part)) {
      terms.emplace_back(Dimension, symbol.getPosition());
    } else if (auto marker = dyn_cast<AffineDimExpr>(part)) {
      terms.emplace_back(marker.getPosition() == 0 ? Minimum : Maximum, 0);
      heldRemainders = 2;
    } else if (heldRemainders > 0) {
      --heldRemainders;
    } else {
      terms.emplace_back(kind == AffineExprKind::Add        ? Add
                         : kind == AffineExprKind::Mul      ? Multiply
                         : kind == AffineExprKind::FloorDiv ? FloorDivide
                         : kind == AffineExprKind::CeilDiv  ? CeilDivide
                                                            : Modulo,
                         0);
    }
  });
  return terms;
}

void printSize(raw_ostream &os, AffineExpr size) {
  auto name = [](size_t position) { return "s" + std::to_string(position); };
  if (size.isSymbolicOrConstant())
    os << size;
  else
    os << ::pumice::printInfix(toPostfix(size), name);
}

bool areEqual(AffineExpr lhs, AffineExpr rhs) {
  if (lhs == rhs || (getStaticSize(lhs) && getStaticSize(rhs)))
    return lhs == rhs;
  auto difference = ::pumice::simplifySize(toPostfix(lhs - rhs));
  return difference && ::pumice::isStatic(*difference) &&
         difference->front().value() == 0;
}

bool areEqual(ArrayRef<AffineExpr> lhs, ArrayRef<AffineExpr> rhs) {
  return llvm::equal(lhs, rhs,
                     [](AffineExpr a, AffineExpr b) { return areEqual(a, b); });
}

std::optional<Shape> broadcastShapes(ArrayRef<AffineExpr> lhs,
                                     ArrayRef<AffineExpr> rhs) {
  if (lhs.size() < rhs.size())
    std::swap(lhs, rhs);
  Shape shape(lhs);
  for (auto [size, other] :
       llvm::zip(llvm::reverse(shape), llvm::reverse(rhs))) {
    if (size == 1)
      size = other;
    else if (other != 1 && !areEqual(size, other))
      return std::nullopt;
  }
  return shape;
}

std::string toString(ArrayRef<AffineExpr> shape) {
  std::string text;
  llvm::raw_string_ostream os(text);
  llvm::interleaveComma(shape, os,
                        [&](AffineExpr size) { printSize(os, size); });
  return "[" + text + "]";
}

int64_t getElementBytes(Type element) {
  return static_cast<int64_t>(
      llvm::divideCeil(element.getIntOrFloatBitWidth(), 8));
}

Dims::Dims(Operation *op) {
  while (!op->hasAttr(PumiceDialect::kDimsAttr) && op->getParentOp())
    op = op->getParentOp();
  if (auto all = op->getAttrOfType<ArrayAttr>(PumiceDialect::kDimsAttr))
    llvm::append_range(dims, all.getAsRange<DimAttr>());
  for (DimAttr dim : dims)
    ranges.push_back({static_cast<uint32_t>(dim.getMin()),
                      static_cast<uint32_t>(dim.getMax()),
                      static_cast<uint32_t>(dim.getStep())});
  // Nothing is known of a dimension that is not declared.
  ranges.resize(kMaxDims + 1, {0, UINT32_MAX, 1});
}

/// Far past any legal size, yet safe to add and to scale by an element's bytes.
constexpr int64_t kHuge = int64_t{1} << 56;

static int64_t saturate(int64_t value) {
  return std::clamp(value, -kHuge, kHuge);
}

Interval Dims::getBounds(AffineExpr size) const {
  std::optional<int64_t> constant = getStaticSize(size);
  Interval bounds = constant ? Interval{*constant, *constant}
                             : ::pumice::boundSize(toPostfix(size), ranges)
                                   .value_or(Interval{-kHuge, kHuge});
  return {saturate(bounds.min), saturate(bounds.max)};
}

int64_t Dims::getMaxElements(ArrayRef<AffineExpr> shape) const {
  int64_t elements = 1;
  for (AffineExpr size : shape)
    if (llvm::MulOverflow(elements, getMax(size), elements))
      elements = kHuge;
  return saturate(elements);
}

int64_t Dims::getMaxElements(Type tensor) const {
  return getMaxElements(getShape(tensor));
}

int64_t Dims::getMaxBytes(Type tensor) const {
  return getMaxElements(tensor) *
         getElementBytes(cast<ShapedType>(tensor).getElementType());
}

int64_t Dims::getDivisor(AffineExpr size) const {
  if (std::optional<int64_t> constant = getStaticSize(size))
    return std::abs(*constant);
  return ::pumice::findSizeDivisor(toPostfix(size), ranges).value_or(1);
}

} // namespace mlir::pumice
