#include "pumice/CodeGen/Functions.h"
#include "pumice/Conversion/Passes.h"

#include "mlir/Dialect/Math/IR/Math.h"

namespace mlir::pumice {

#define GEN_PASS_DEF_EXPANDMATHPASS
#include "pumice/Conversion/Passes.h.inc"

static std::optional<Lanes> expand(ImplicitLocOpBuilder &b, Operation *op) {
  auto operand = [&](unsigned i) { return Lanes(b, op->getOperand(i)); };
  if (isa<math::RoundEvenOp>(op))
    return emitRoundEven(operand(0));
  if (!llvm::is_contained(op->getResultTypes(), b.getF32Type()))
    return std::nullopt;
  if (isa<math::TanhOp>(op))
    return emitTanh(operand(0));
  if (isa<math::ErfOp>(op))
    return emitErf(operand(0));
  if (isa<math::PowFOp>(op))
    return emitPow(operand(0), operand(1));
  return std::nullopt;
}

namespace {
struct ExpandMathPass : impl::ExpandMathPassBase<ExpandMathPass> {
  void runOnOperation() override {
    getOperation().walk([](Operation *op) {
      ImplicitLocOpBuilder b(op->getLoc(), op);
      if (std::optional<Lanes> result = expand(b, op)) {
        op->replaceAllUsesWith(result->getScalars());
        op->erase();
      }
    });
  }
};
} // namespace

} // namespace mlir::pumice
