#include "Recognition.h"

#include "pumice/Dialect/Pumice/Transforms/Passes.h"

namespace mlir::pumice {

#define GEN_PASS_DEF_RECOGNIZELAYERSPASS
#include "pumice/Dialect/Pumice/Transforms/Passes.h.inc"

std::optional<std::pair<Value, double>> splitOffConstant(Operation *op) {
  for (unsigned side : {1, 0})
    if (std::optional<double> constant = matchSplat(op->getOperand(side)))
      return std::pair(op->getOperand(1 - side), *constant);
  return std::nullopt;
}

std::optional<Scaled> matchScaled(Value value) {
  if (auto product = value.getDefiningOp<arith::MulFOp>())
    if (auto parts = splitOffConstant(product))
      return Scaled{parts->first, parts->second};
  if (auto quotient = value.getDefiningOp<arith::DivFOp>())
    if (double divisor = matchSplat(quotient.getRhs()).value_or(0);
        divisor != 0)
      return Scaled{quotient.getLhs(), 1 / divisor};
  return std::nullopt;
}

std::optional<std::pair<Value, double>> matchShifted(Value value) {
  auto sum = value.getDefiningOp<arith::AddFOp>();
  return sum ? splitOffConstant(sum) : std::nullopt;
}

static Value recognize(Operation *op) {
  if (auto matmul = dyn_cast<MatmulOp>(op))
    return recognizeAttention(matmul);
  if (auto sum = dyn_cast<arith::AddFOp>(op))
    return recognizeRotary(sum);
  if (!isa<arith::MulFOp, arith::DivFOp>(op))
    return {};
  Value activation = recognizeActivation(op);
  return activation ? activation : recognizeNorm(op);
}

namespace {
struct RecognizeLayersPass
    : impl::RecognizeLayersPassBase<RecognizeLayersPass> {
  void runOnOperation() override {
    // Backward, so that the longest match wins and what it leaves is erased.
    SmallVector<Operation *> ops = collect<Operation *>(getOperation());
    // A layer takes the locations of the ops that it leaves unused, so that
    // their nodes can still be named.
    DenseMap<Operation *, Operation *> heirs;
    for (Operation *op : llvm::reverse(ops)) {
      Value layer = isOpTriviallyDead(op) ? Value() : recognize(op);
      if (!layer && !isOpTriviallyDead(op))
        continue;
      Operation *heir = layer ? layer.getDefiningOp() : heirs.lookup(op);
      if (heir && !isAtRest(op->getResult(0)))
        heir->setLoc(
            FusedLoc::get(&getContext(), {heir->getLoc(), op->getLoc()}));
      for (Value operand : op->getOperands())
        heirs[operand.getDefiningOp()] = heir;
      if (layer)
        replaceWith(op, layer);
      else
        op->erase();
    }
    foldAndSweep(getOperation());
  }
};
} // namespace

} // namespace mlir::pumice
