// What each op means for the precision of the tensors around it. The table at
// the end pairs a rule for the result's range with one for the operands' needs.

#include "pumice/Dialect/Pumice/Transforms/GraphBuilder.h"
#include "pumice/Dialect/Pumice/Transforms/Precision.h"

#include "mlir/Dialect/Math/IR/Math.h"

namespace mlir::pumice {

using Ranges = ArrayRef<Range>;

//===----------------------------------------------------------------------===//
// Ranges
//===----------------------------------------------------------------------===//

static Range keeps(Operation *, Ranges in) { return *llvm::max_element(in); }
static Range bounds(Operation *, Ranges) { return Range::Ordinary; }
static Range grows(Operation *, Ranges) { return Range::Grown; }

static Range ofConstant(Operation *op, Ranges) {
  auto numbers =
      dyn_cast<DenseFPElementsAttr>(cast<arith::ConstantOp>(op).getValue());
  auto isHuge = [](const APFloat &number) {
    return number.isFinite() &&
           std::abs(number.convertToDouble()) > kLargestHalf;
  };
  bool hasHuge =
      numbers && (numbers.isSplat() ? isHuge(numbers.getSplatValue<APFloat>())
                                    : llvm::any_of(numbers, isHuge));
  return hasHuge ? Range::Huge : Range::Ordinary;
}

/// A power of a number between -1 and 1 stays there.
static Range ofRaising(Value base) {
  Operation *op = skipViewsAndCasts(base).getDefiningOp();
  return isa_and_present<math::SinOp, math::CosOp>(op) ? Range::Ordinary
                                                       : Range::Grown;
}

static Range ofProduct(Operation *op, Ranges in) {
  Value lhs = op->getOperand(0);
  return lhs == op->getOperand(1) ? std::max(in[0], ofRaising(lhs))
                                  : keeps(op, in);
}

/// A quotient of two exponentials, as in a softmax, is small again.
static Range ofQuotient(Operation *, Ranges in) {
  return in[0] == Range::Grown && in[1] == Range::Grown ? Range::Ordinary
                                                        : in[0];
}

static Range ofPower(Operation *op, Ranges in) {
  double exponent = matchSplat(op->getOperand(1)).value_or(2);
  if (exponent > 1)
    return ofRaising(op->getOperand(0));
  return exponent > 0.5 ? in[0] : Range::Ordinary;
}

/// A choice between an exponential and an ordinary value, as in an ELU, takes
/// the exponential only where it is small.
static Range ofChoice(Operation *, Ranges in) {
  auto [low, high] = std::minmax(in.end()[-2], in.back());
  return high == Range::Huge ? high : low;
}

/// A clamp to a huge limit changes nothing, so that limit does not count.
template <Range (*rule)(Operation *, Ranges)>
static Range ofLimit(Operation *op, Ranges in) {
  for (unsigned side : {0, 1})
    if (in[side] == Range::Huge && matchSplat(op->getOperand(side)))
      return in[1 - side];
  return rule(op, in);
}

static Range ofActivation(Operation *op, Ranges in) {
  using enum Activation;
  Activation kind = cast<ActivationOp>(op).getKind();
  if (llvm::is_contained({Sigmoid, Tanh, Sqrt, Rsqrt, Log}, kind))
    return Range::Ordinary;
  return kind == Exp ? Range::Grown : in[0];
}

//===----------------------------------------------------------------------===//
// Needs
//===----------------------------------------------------------------------===//

constexpr Need kExact = Need::Digits | Need::Byte;

/// The needs of the result that are among `kept`, and those `added`.
template <Need kept, Need added = Need::None>
static Need passes(Operation *, unsigned, Need result) {
  return (result & kept) | added;
}
constexpr Need kAll = kExact | Need::SmallValues | Need::Masks;

static Need forInteger(Operation *op, unsigned, Need) {
  if (op->hasOneUse() && isa<arith::TruncIOp>(*op->user_begin()))
    op = *op->user_begin();
  return getElementBytes(getElementTypeOrSelf(op->getResult(0))) == 1
             ? Need::Byte
             : Need::Digits;
}

/// Rounding needs every digit, unless to a byte, which has fewer than f16.
static Need forRounding(Operation *, unsigned, Need result) {
  return (result & kExact) == Need::Byte ? Need::None : Need::Digits;
}

/// A wave that is added to a factor of its own angle, as in the activation
/// `x + sin(a * x)^2 / a`, is only a ripple on `x` and needs no more digits.
static Need forWave(Operation *op, unsigned, Need result) {
  auto angle = op->getOperand(0).getDefiningOp<arith::MulFOp>();
  for (Operation *last = getOnlyReader(op->getResult(0)); angle && last;
       last = getOnlyReader(last->getResult(0))) {
    if (isa<arith::AddFOp>(last) &&
        llvm::any_of(angle.getOperands(), [&](Value factor) {
          return llvm::is_contained(last->getOperands(), factor);
        }))
      return result & kExact;
    if (!isa<arith::MulFOp, arith::DivFOp, math::PowFOp>(last))
      break;
  }
  return Need::Digits;
}

static Need forQuotient(Operation *, unsigned operand, Need result) {
  return operand == 1 ? (result & kExact) | Need::SmallValues : result;
}

static Need forPower(Operation *op, unsigned operand, Need result) {
  bool divides = operand == 0 && matchSplat(op->getOperand(1)).value_or(0) < 0;
  return divides ? result | Need::SmallValues : result;
}

static Need forActivation(Operation *op, unsigned, Need result) {
  using enum Activation;
  Activation kind = cast<ActivationOp>(op).getKind();
  if (kind == Log || kind == Rsqrt)
    return (result & kExact) | Need::SmallValues;
  return llvm::is_contained({Sigmoid, Tanh, Exp}, kind) ? result & kExact
                                                        : result;
}

/// A short product, such as positions times frequencies or a change of
/// coordinates, is arithmetic like any other. A long one is a layer: it makes
/// the digits, out of ordinary activations.
static Need forProduct(Operation *op, unsigned, Need result) {
  constexpr int64_t kShortDepth = 16;
  auto product = cast<MatmulOp>(op);
  AffineExpr depth = getShape(product.getLhs())[product.getLhsKAxis()];
  if (!any(result & kExact))
    return Need::None;
  return Dims(op).getMax(depth) <= kShortDepth
             ? (result & kExact) | Need::Operand
             : Need::Operand;
}

/// Making a unit vector is arithmetic, which may lead on to a coordinate.
static Need forNorm(Operation *op, unsigned, Need result) {
  return cast<NormOp>(op).getKind() == Normalization::L2 ? result & kExact
                                                         : Need::None;
}

static Need forAttention(Operation *, unsigned operand, Need) {
  return operand < 3 ? Need::Addend : Need::Masks;
}

//===----------------------------------------------------------------------===//
// The table
//===----------------------------------------------------------------------===//

namespace {
template <auto range, auto need>
struct Rules : PrecisionOpInterface::FallbackModel<Rules<range, need>> {
  Range getRange(Operation *op, Ranges in) const { return range(op, in); }
  Need getNeed(Operation *op, unsigned operand, Need result) const {
    return need(op, operand, result);
  }

  template <typename... Ops>
  static void give(MLIRContext *context) {
    (Ops::template attachInterface<Rules>(*context), ...);
  }
};
} // namespace

void registerPrecisionModels(DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *c, PumiceDialect *) {
    using namespace arith;
    using namespace math;
    using enum Need;
    Rules<ofConstant, passes<None>>::give<ConstantOp>(c);
    Rules<keeps, passes<kAll, Addend>>::give<AddFOp>(c);
    Rules<ofChoice, passes<kAll, Addend>>::give<SelectOp>(c);
    Rules<ofLimit<ofChoice>, passes<kAll>>::give<MinimumFOp, MinNumFOp>(c);
    Rules<ofLimit<keeps>, passes<kAll>>::give<MaximumFOp, MaxNumFOp>(c);
    Rules<ofProduct, passes<kAll>>::give<MulFOp>(c);
    Rules<ofQuotient, forQuotient>::give<DivFOp>(c);
    Rules<ofPower, forPower>::give<PowFOp>(c);
    Rules<grows, passes<kExact>>::give<ExpOp>(c);
    Rules<bounds, passes<kExact>>::give<TanhOp, ErfOp>(c);
    Rules<bounds, passes<kAll>>::give<SqrtOp>(c);
    Rules<bounds, passes<kExact, SmallValues>>::give<LogOp, RsqrtOp>(c);
    Rules<bounds, forWave>::give<SinOp, CosOp>(c);
    Rules<keeps, passes<None, Digits>>::give<FloorOp, CeilOp, RemFOp>(c);
    // Scores that are ranked by their bits must not be rounded into ties, but
    // the product that makes them, such as a vocabulary's, is like any other.
    Rules<keeps, passes<None, Operand | SmallValues>>::give<BitcastOp>(c);
    Rules<keeps, forRounding>::give<RoundEvenOp>(c);
    Rules<bounds, forInteger>::give<FPToSIOp, FPToUIOp>(c);

    Rules<ofActivation, forActivation>::give<ActivationOp>(c);
    Rules<grows, passes<kAll>>::give<PolyvalOp>(c);
    Rules<keeps, passes<kExact>>::give<ReduceOp>(c);
    Rules<bounds, passes<None, Masks>>::give<SoftmaxOp>(c);
    Rules<keeps, forNorm>::give<NormOp>(c);
    Rules<bounds, forProduct>::give<MatmulOp>(c);
    Rules<bounds, forAttention>::give<AttentionOp>(c);
    // A shader declares its own types.
    Rules<bounds, passes<None, Operand>>::give<CustomOp>(c);
  });
}

} // namespace mlir::pumice
