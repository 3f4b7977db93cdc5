#include "pumice/Dialect/Pumice/Transforms/GraphBuilder.h"

#include "pumice/Dialect/Pumice/Transforms/Passes.h"

namespace mlir::pumice {

#define GEN_PASS_DEF_SHRINKBROADCASTSPASS
#include "pumice/Dialect/Pumice/Transforms/Passes.h.inc"

/// `value` without the repeats that a broadcast or a constant makes.
static Value dropRepeats(GraphBuilder &b, Value value) {
  while (auto broadcast = value.getDefiningOp<BroadcastOp>())
    value = broadcast.getInput();
  SplatElementsAttr splat;
  if (!matchPattern(value, m_Constant(&splat)) ||
      splat.getType().getRank() == 0)
    return value;
  return arith::ConstantOp::create(
      b, splat.resizeSplat(splat.getType().clone(ArrayRef<int64_t>())));
}

/// Folds `iota >= 0` and `x and true`. PyTorch starts its masks so, which would
/// make them vary along an axis that they could be broadcast along.
static Value foldTautology(Operation *op) {
  auto isAll = [](Value value, auto pattern) {
    return matchPattern(skipViewsAndCasts(value), pattern);
  };
  if (isa<arith::AndIOp>(op) &&
      getElementTypeOrSelf(op->getResult(0)).isInteger(1))
    for (unsigned side : {0, 1})
      if (isAll(op->getOperand(side), m_One()))
        return op->getOperand(1 - side);
  auto compare = dyn_cast<arith::CmpIOp>(op);
  if (!compare)
    return {};
  bool ascends = compare.getPredicate() == arith::CmpIPredicate::sle;
  if ((!ascends && compare.getPredicate() != arith::CmpIPredicate::sge) ||
      !isAll(op->getOperand(!ascends), m_Zero()) ||
      !isAll(op->getOperand(ascends), m_Op<IotaOp>()))
    return {};
  GraphBuilder b(op);
  auto truth =
      DenseElementsAttr::get(RankedTensorType::get({}, b.getI1Type()), true);
  return b.broadcast(arith::ConstantOp::create(b, truth),
                     getShape(compare.getResult()));
}

static void shrinkElementwise(Operation *op) {
  if (llvm::none_of(op->getOperands(), [](Value operand) {
        return operand.getDefiningOp<BroadcastOp>();
      }))
    return;
  GraphBuilder b(op);
  Value result = op->getResult(0);
  Shape full = getShape(result), shape(full.size(), b.size(1));
  SmallVector<Value> operands;
  for (Value operand : op->getOperands()) {
    operands.push_back(dropRepeats(b, operand));
    shape = broadcastShapes(shape, getShape(operands.back())).value_or(full);
  }
  if (areEqual(shape, full))
    return;
  for (Value &operand : operands)
    operand = b.broadcast(operand, shape);
  Operation *small = b.clone(*op);
  small->setOperands(operands);
  small->getResult(0).setType(
      getTensorType(shape, getElementTypeOrSelf(result)));
  replaceWith(op, b.broadcast(small->getResult(0), full));
}

namespace {
struct ShrinkBroadcastsPass
    : impl::ShrinkBroadcastsPassBase<ShrinkBroadcastsPass> {
  void runOnOperation() override {
    for (Operation *op : collect<Operation *>(getOperation()))
      if (Value folded = foldTautology(op))
        replaceWith(op, folded);
      else if (op->hasTrait<OpTrait::Elementwise>())
        shrinkElementwise(op);
    foldAndSweep(getOperation());
  }
};
} // namespace

} // namespace mlir::pumice
