#include "pumice/Dialect/Pumice/Transforms/GraphBuilder.h"

#include "pumice/Dialect/Pumice/Transforms/Passes.h"

#include "mlir/Dialect/Math/IR/Math.h"

namespace mlir::pumice {

#define GEN_PASS_DEF_FOLDBATCHNORMPASS
#include "pumice/Dialect/Pumice/Transforms/Passes.h.inc"

/// Folds `x * factor + shift` into the layer that made x, whose weights have
/// its output channels on `axis`.
template <typename OpT>
static Value foldIntoLayer(GraphBuilder &b, OpT layer, size_t axis,
                           Value factor, Value shift) {
  Type wide = getElementTypeOrSelf(factor);
  Value weights = layer.getWeights();
  Value scaled =
      arith::MulFOp::create(b, b.cast(weights, wide),
                            b.broadcastAlong(factor, getShape(weights), axis));
  if (Value bias = layer.getBias())
    shift = arith::AddFOp::create(
        b, arith::MulFOp::create(b, b.cast(bias, wide), factor), shift);
  scaled = b.cast(scaled, getElementTypeOrSelf(weights));
  Operation *folded = b.clone(*layer);
  folded->setOperands({layer.getInput(), scaled, shift});
  folded->setLoc(b.getFusedLoc({layer.getLoc(), b.getLoc()}));
  return folded->getResult(0);
}

static Value foldBatchNorm(BatchNormOp op) {
  GraphBuilder b(op);
  Value input = op.getInput();
  Type element = getElementTypeOrSelf(input);
  Type wide = element.isF64() ? element : b.getF32Type();
  Value variance = b.cast(op.getVariance(), wide);
  Value deviation = math::SqrtOp::create(
      b, arith::AddFOp::create(
             b, variance,
             b.splat(op.getEpsilon().convertToDouble(), variance.getType())));
  Value factor =
      arith::DivFOp::create(b, b.cast(op.getScale(), wide), deviation);
  Value shift = arith::SubFOp::create(
      b, b.cast(op.getBias(), wide),
      arith::MulFOp::create(b, b.cast(op.getMean(), wide), factor));

  if (auto conv = input.getDefiningOp<ConvOp>(); conv && input.hasOneUse() &&
                                                 isAtRest(conv.getWeights()) &&
                                                 !conv.getChannelsLast())
    return foldIntoLayer(b, conv, 0, factor, shift);
  if (auto dense = input.getDefiningOp<DenseOp>();
      dense && input.hasOneUse() && isAtRest(dense.getWeights()) &&
      !dense.getActivation() && dense.getType().getRank() == 2)
    return foldIntoLayer(b, dense, 1, factor, shift);

  Shape shape = getShape(input);
  Value scaled = arith::MulFOp::create(b, b.cast(input, wide),
                                       b.broadcastAlong(factor, shape, 1));
  return b.cast(
      arith::AddFOp::create(b, scaled, b.broadcastAlong(shift, shape, 1)),
      element);
}

namespace {
struct FoldBatchNormPass : impl::FoldBatchNormPassBase<FoldBatchNormPass> {
  void runOnOperation() override {
    for (BatchNormOp op : collect<BatchNormOp>(getOperation()))
      replaceWith(op, foldBatchNorm(op));
    foldAndSweep(getOperation());
  }
};
} // namespace

} // namespace mlir::pumice
