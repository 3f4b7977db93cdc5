#include "pumice/CodeGen/Functions.h"
#include "pumice/Conversion/Passes.h"

#include "mlir/Dialect/Math/IR/Math.h"

namespace mlir::pumice {

#define GEN_PASS_DEF_EXPANDMATHPASS
#include "pumice/Conversion/Passes.h.inc"

namespace {
struct ExpandMathPass : impl::ExpandMathPassBase<ExpandMathPass> {
  void runOnOperation() override {
    getOperation().walk([](Operation *op) {
      if (!isa<math::TanhOp, math::ErfOp, math::PowFOp>(op) ||
          !op->getResult(0).getType().isF32())
        return;
      ImplicitLocOpBuilder b(op->getLoc(), op);
      Lanes x(b, op->getOperand(0));
      Lanes result = isa<math::TanhOp>(op) ? emitTanh(x)
                     : isa<math::ErfOp>(op)
                         ? emitErf(x)
                         : emitPow(x, Lanes(b, op->getOperand(1)));
      op->replaceAllUsesWith(result.getScalars());
      op->erase();
    });
  }
};
} // namespace

} // namespace mlir::pumice
