#include "pumice/Dialect/Pumice/IR/Sizes.h"

#include "mlir/IR/BuiltinOps.h"

#include <map>
#include <numeric>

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

namespace {

/// A size multiplied out, so that equal sizes compare equal however they were
/// spelled. A factor is a symbol or an irreducible quotient.
class Polynomial {
public:
  explicit Polynomial(AffineExpr size) : context(size.getContext()) {
    auto binary = dyn_cast<AffineBinaryOpExpr>(size);
    if (std::optional<int64_t> constant = getStaticSize(size)) {
      add({}, *constant);
    } else if (size.getKind() == AffineExprKind::Add) {
      addProduct(binary.getLHS(), getAffineConstantExpr(1, context));
      addProduct(binary.getRHS(), getAffineConstantExpr(1, context));
    } else if (size.getKind() == AffineExprKind::Mul) {
      addProduct(binary.getLHS(), binary.getRHS());
    } else if (binary && size.getKind() != AffineExprKind::Mod &&
               getStaticSize(binary.getRHS()) > 0) {
      int64_t divisor = *getStaticSize(binary.getRHS());
      bool roundUp = size.getKind() == AffineExprKind::CeilDiv;
      addQuotient(binary.getLHS() + (roundUp ? divisor - 1 : 0), divisor);
    } else {
      add({size.getAsOpaquePointer()}, 1);
    }
  }

  bool operator==(const Polynomial &) const = default;

private:
  using Monomial = std::vector<const void *>;

  /// A product of n sums has exponentially many terms. Past this many it stays
  /// one factor, and equals only what is spelled alike.
  static constexpr size_t kMaxProductTerms = 1024;

  void add(Monomial monomial, uint64_t coefficient) {
    llvm::sort(monomial);
    terms[monomial] += coefficient;
    if (terms[monomial] == 0)
      terms.erase(monomial);
  }

  void addProduct(AffineExpr lhs, AffineExpr rhs) {
    Polynomial left(lhs), right(rhs);
    if (left.terms.size() > 1 && right.terms.size() > 1 &&
        left.terms.size() * right.terms.size() > kMaxProductTerms)
      return add({(lhs * rhs).getAsOpaquePointer()}, 1);
    for (const auto &[a, p] : left.terms) {
      for (const auto &[b, q] : right.terms) {
        Monomial both = a;
        llvm::append_range(both, b);
        add(both, p * q);
      }
    }
  }

  void addQuotient(AffineExpr dividend, int64_t divisor) {
    AffineExpr rest = getAffineConstantExpr(0, context);
    for (const auto &[monomial, bits] : Polynomial(dividend).terms) {
      auto coefficient = static_cast<int64_t>(bits);
      add(monomial, llvm::divideFloorSigned(coefficient, divisor));
      AffineExpr term =
          getAffineConstantExpr(llvm::mod(coefficient, divisor), context);
      for (const void *factor : monomial)
        term = term * AffineExpr::getFromOpaquePointer(factor);
      rest = rest + term;
    }
    if (getStaticSize(rest))
      return;
    // `(x / a + c) / b` is `(x + a * c) / (a * b)`.
    Polynomial inner(rest);
    auto constant = static_cast<int64_t>(inner.terms[{}]);
    inner.terms.erase(Monomial());
    if (auto quotient = inner.getLoneQuotient()) {
      int64_t first = *getStaticSize(quotient.getRHS());
      if (first <= INT32_MAX / divisor)
        return addQuotient(quotient.getLHS() + first * constant,
                           first * divisor);
    }
    add({rest.floorDiv(divisor).getAsOpaquePointer()}, 1);
  }

  /// Null unless the size is nothing but a quotient by a positive constant.
  AffineBinaryOpExpr getLoneQuotient() const {
    if (terms.size() != 1 || terms.begin()->first.size() != 1 ||
        terms.begin()->second != 1)
      return nullptr;
    auto factor = dyn_cast<AffineBinaryOpExpr>(
        AffineExpr::getFromOpaquePointer(terms.begin()->first.front()));
    bool isQuotient = factor && factor.getKind() == AffineExprKind::FloorDiv &&
                      getStaticSize(factor.getRHS()) > 0;
    return isQuotient ? factor : nullptr;
  }

  MLIRContext *context;
  /// Coefficients are unsigned so that absurd sizes wrap harmlessly.
  std::map<Monomial, uint64_t> terms;
};

} // namespace

bool areEqual(AffineExpr lhs, AffineExpr rhs) {
  return lhs == rhs || Polynomial(lhs) == Polynomial(rhs);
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
  llvm::interleaveComma(shape, os);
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
}

/// Far past any legal size, yet safe to add and to scale by an element's bytes.
constexpr int64_t kHuge = int64_t{1} << 56;

static int64_t saturate(int64_t value) {
  return std::clamp(value, -kHuge, kHuge);
}

static int64_t multiply(int64_t a, int64_t b) {
  int64_t product = 0;
  if (llvm::MulOverflow(a, b, product))
    return (a < 0) == (b < 0) ? kHuge : -kHuge;
  return saturate(product);
}

static bool isSumOrProduct(AffineExpr size) {
  return size.getKind() == AffineExprKind::Add ||
         size.getKind() == AffineExprKind::Mul;
}

/// The symbols and quotients that `size` adds and multiplies, unless it has a
/// power of one of them.
static std::optional<SetVector<AffineExpr>> getLinearParts(AffineExpr size) {
  SetVector<AffineExpr> parts;
  if (!isSumOrProduct(size)) {
    if (!getStaticSize(size))
      parts.insert(size);
    return parts;
  }
  for (AffineExpr side : {cast<AffineBinaryOpExpr>(size).getLHS(),
                          cast<AffineBinaryOpExpr>(size).getRHS()}) {
    std::optional<SetVector<AffineExpr>> inner = getLinearParts(side);
    if (!inner)
      return std::nullopt;
    for (AffineExpr part : *inner)
      if (!parts.insert(part) && size.getKind() == AffineExprKind::Mul)
        return std::nullopt;
  }
  return parts;
}

static int64_t evaluate(AffineExpr size,
                        const DenseMap<AffineExpr, int64_t> &parts) {
  if (!isSumOrProduct(size))
    return saturate(getStaticSize(size).value_or(parts.lookup(size)));
  auto binary = cast<AffineBinaryOpExpr>(size);
  int64_t a = evaluate(binary.getLHS(), parts),
          b = evaluate(binary.getRHS(), parts);
  return size.getKind() == AffineExprKind::Add ? saturate(a + b)
                                               : multiply(a, b);
}

/// Exact for `h * w - h - w + 1`, whose terms cannot be bounded one by one:
/// what is linear in each of its parts is extreme where they all are.
static std::optional<Interval> getBoundsAtCorners(AffineExpr size,
                                                  const Dims &dims) {
  constexpr size_t kMaxParts = 6;
  std::optional<SetVector<AffineExpr>> parts = getLinearParts(size);
  if (!parts || parts->size() > kMaxParts)
    return std::nullopt;
  auto ranges = llvm::map_to_vector(
      *parts, [&](AffineExpr part) { return dims.getBounds(part); });
  Interval bounds{kHuge, -kHuge};
  for (unsigned corner = 0; corner < 1U << parts->size(); ++corner) {
    DenseMap<AffineExpr, int64_t> values;
    for (auto [i, part] : llvm::enumerate(*parts))
      values[part] = (corner >> i & 1) != 0 ? ranges[i].max : ranges[i].min;
    int64_t value = evaluate(size, values);
    bounds = {std::min(bounds.min, value), std::max(bounds.max, value)};
  }
  return bounds;
}

/// A size may have both `x` and `x / d`, which cannot be extreme apart: so
/// bound `d * size`, with `x - remainder` in place of `d * (x / d)`.
static std::optional<Interval> getBoundsWithoutQuotient(AffineExpr size,
                                                        const Dims &dims) {
  for (AffineExpr part :
       getLinearParts(size).value_or(SetVector<AffineExpr>())) {
    auto quotient = dyn_cast<AffineBinaryOpExpr>(part);
    int64_t divisor = part.getKind() == AffineExprKind::FloorDiv
                          ? getStaticSize(quotient.getRHS()).value_or(0)
                          : 0;
    if (divisor < 2 || divisor > INT16_MAX)
      continue;
    AffineExpr zero = getAffineConstantExpr(0, size.getContext()),
               rest = size.replace(part, zero);
    int64_t factor = evaluate(size, {{part, 1}}) - evaluate(size, {{part, 0}});
    if (std::abs(factor) > INT16_MAX || !areEqual(size, rest + part * factor))
      continue;
    Interval scaled =
        dims.getBounds(rest * divisor + quotient.getLHS() * factor);
    int64_t slack =
        -factor *
        (divisor - std::gcd(divisor, dims.getDivisor(quotient.getLHS())));
    return Interval{llvm::divideCeilSigned(
                        scaled.min + std::min<int64_t>(slack, 0), divisor),
                    llvm::divideFloorSigned(
                        scaled.max + std::max<int64_t>(slack, 0), divisor)};
  }
  return std::nullopt;
}

Interval Dims::getBounds(AffineExpr size) const {
  if (std::optional<Interval> bounds = isSumOrProduct(size)
                                           ? getBoundsAtCorners(size, *this)
                                           : std::nullopt) {
    // Only a negative bound does harm, and so is worth a second look.
    Interval other =
        bounds->min < 0
            ? getBoundsWithoutQuotient(size, *this).value_or(*bounds)
            : *bounds;
    return {std::max(bounds->min, other.min), std::min(bounds->max, other.max)};
  }
  if (std::optional<int64_t> constant = getStaticSize(size))
    return {saturate(*constant), saturate(*constant)};
  if (auto symbol = dyn_cast<AffineSymbolExpr>(size)) {
    if (symbol.getPosition() >= dims.size())
      return {0, kHuge};
    DimAttr dim = dims[symbol.getPosition()];
    return {dim.getMin(), dim.getMax()};
  }
  auto binary = cast<AffineBinaryOpExpr>(size);
  Interval a = getBounds(binary.getLHS()), b = getBounds(binary.getRHS());
  auto atCorners = [&](auto apply) {
    auto [min, max] =
        std::minmax<int64_t>({apply(a.min, b.min), apply(a.min, b.max),
                              apply(a.max, b.min), apply(a.max, b.max)});
    return Interval{min, max};
  };
  if (size.getKind() == AffineExprKind::Add)
    return {saturate(a.min + b.min), saturate(a.max + b.max)};
  if (size.getKind() == AffineExprKind::Mul)
    return atCorners(multiply);
  if (b.min < 1)
    return {-kHuge, kHuge};
  if (size.getKind() == AffineExprKind::Mod)
    return {0, b.max - 1};
  return atCorners(size.getKind() == AffineExprKind::FloorDiv
                       ? llvm::divideFloorSigned<int64_t, int64_t>
                       : llvm::divideCeilSigned<int64_t, int64_t>);
}

int64_t Dims::getMaxElements(ArrayRef<AffineExpr> shape) const {
  int64_t elements = 1;
  for (AffineExpr size : shape)
    elements = multiply(elements, getMax(size));
  return elements;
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
  if (auto symbol = dyn_cast<AffineSymbolExpr>(size)) {
    if (symbol.getPosition() >= dims.size())
      return 1;
    DimAttr dim = dims[symbol.getPosition()];
    return std::gcd(dim.getMin(), dim.getStep());
  }
  auto binary = cast<AffineBinaryOpExpr>(size);
  int64_t a = getDivisor(binary.getLHS()), b = getDivisor(binary.getRHS());
  if (size.getKind() == AffineExprKind::Mul)
    return a * b;
  if (size.getKind() == AffineExprKind::Add)
    return std::gcd(a, b);
  bool exact = size.getKind() != AffineExprKind::Mod &&
               getStaticSize(binary.getRHS()) && a % b == 0;
  return exact ? a / b : 1;
}

} // namespace mlir::pumice
