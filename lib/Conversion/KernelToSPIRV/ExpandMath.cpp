#include "pumice/CodeGen/Functions.h"
#include "pumice/Conversion/Passes.h"
#include "pumice/Target/Targets.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

namespace mlir::pumice {

#define GEN_PASS_DEF_EXPANDMATHPASS
#include "pumice/Conversion/Passes.h.inc"

static bool masksWithWideConstant(Operation *op) {
  return isa<arith::AndIOp, arith::OrIOp>(op) &&
         op->getResult(0).getType().isInteger(64) &&
         llvm::any_of(op->getOperands(), [](Value operand) {
           return matchPattern(operand, m_Constant());
         });
}

/// Applies a 64-bit `and` or `or` to each 32-bit half. The halves are joined by
/// adding, since `or` with a half that folds would be a constant mask again.
template <typename OpT>
static Vector applyToHalves(const Vector &a, const Vector &b) {
  Type word = a.getBuilder().getI32Type();
  auto applyToLow = [&](const Vector &x, const Vector &y) {
    return convert<arith::ExtUIOp>(
        apply<OpT>(convert<arith::TruncIOp>(x, word),
                   convert<arith::TruncIOp>(y, word)),
        a.getType());
  };
  Vector highOfA = a >> 32, high = applyToLow(highOfA, b >> 32);
  Vector low = applyToLow(a, b);
  return (high << 32) + low;
}

static std::optional<Vector> expand(ImplicitLocOpBuilder &b, Operation *op) {
  auto operand = [&](unsigned i) { return Vector(b, op->getOperand(i)); };
  if (isa<math::RoundEvenOp>(op))
    return emitRoundEven(operand(0));
  if (masksWithWideConstant(op))
    return isa<arith::AndIOp>(op)
               ? applyToHalves<arith::AndIOp>(operand(0), operand(1))
               : applyToHalves<arith::OrIOp>(operand(0), operand(1));
  if (!llvm::is_contained(op->getResultTypes(), b.getF32Type()))
    return std::nullopt;
  if (isa<math::TanhOp>(op))
    return emitTanh(operand(0));
  if (isa<math::SinOp, math::CosOp>(op))
    return emitSine(operand(0), isa<math::CosOp>(op));
  if (isa<math::ErfOp>(op))
    return emitErf(operand(0));
  if (isa<math::PowFOp>(op))
    return emitPow(operand(0), operand(1));
  return std::nullopt;
}

/// The result of `op`, with what Vulkan leaves undefined in it defined.
static std::optional<Vector> complete(ImplicitLocOpBuilder &b, Operation *op) {
  using enum arith::CmpFPredicate;
  if (!isa<math::ExpOp, math::Exp2Op, math::LogOp>(op))
    return std::nullopt;
  Vector x(b, op->getOperand(0)), result(b, b.clone(*op)->getResult(0));
  if (!isa<math::LogOp>(op))
    return select(emitIsNan(x), x, result);
  Vector zero = x.constant(0);
  Vector outside = select(compare(OEQ, x, zero), -HUGE_VAL, x.constant(NAN));
  return select(compare(OGT, x, zero), result, outside);
}

static void replaceAll(Operation *root, decltype(expand) rewrite) {
  root->walk([&](Operation *op) {
    ImplicitLocOpBuilder b(op->getLoc(), op);
    if (std::optional<Vector> result = rewrite(b, op)) {
      op->replaceAllUsesWith(result->getScalars());
      op->erase();
    }
  });
}

namespace {
struct ExpandMathPass : impl::ExpandMathPassBase<ExpandMathPass> {
  void runOnOperation() override {
    replaceAll(getOperation(), expand);
    if (isBaseline(getTarget(getOperation())))
      replaceAll(getOperation(), complete);
  }
};
} // namespace

} // namespace mlir::pumice
