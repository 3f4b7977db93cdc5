#include "Verification.h"

#include "mlir/Interfaces/FunctionInterfaces.h"

namespace mlir::pumice {

SmallVector<Block *> getRunBodies(Operation *root) {
  SmallVector<Block *> bodies;
  root->walk([&](Block *block) {
    if (isa<FunctionOpInterface, ControlOpInterface>(block->getParentOp()))
      bodies.push_back(block);
  });
  return bodies;
}

bool isTripNumber(Value value) {
  auto loop = dyn_cast<ForOp>(value.getParentBlock()->getParentOp());
  return loop && loop.getTrip() == value;
}

/// `extra` are the types of the arguments that follow those for the operands.
static LogicalResult verifyControl(ControlOpInterface op,
                                   TypeRange extra = {}) {
  if (op->getNumResults() == 0)
    return op.emitOpError() << "expected a result";
  size_t carried = op.getNumCarried();
  if (carried > 0 &&
      !llvm::equal(op->getOperands().take_front(carried).getTypes(),
                   op->getResultTypes()))
    return op.emitOpError() << "expected a first operand like each result";
  if (DenseI64ArrayAttr placement = op.getPlacementAttr();
      placement && placement.size() != int64_t{2} * op->getNumResults())
    return op.emitOpError() << "expected a block and an offset for each result";

  SmallVector<Type> arguments(op->getOperandTypes());
  llvm::append_range(arguments, extra);
  for (Region &region : op->getRegions()) {
    Block &body = region.front();
    if (!llvm::equal(body.getArgumentTypes(), arguments))
      return op.emitOpError() << "expected a body that takes " << arguments;
    auto yield = body.empty() ? nullptr : dyn_cast<YieldOp>(body.back());
    if (!yield || yield.getOperandTypes() != op->getResultTypes())
      return op.emitOpError() << "expected a pumice.yield of its result types";
  }
  return success();
}

static LogicalResult verifyConditional(ControlOpInterface op) {
  auto type = op->getNumOperands() > 0
                  ? cast<RankedTensorType>(op->getOperand(0).getType())
                  : nullptr;
  if (!type || !type.getElementType().isInteger(1) ||
      llvm::any_of(type.getShape(), [](int64_t size) { return size != 1; }))
    return op.emitOpError() << "expected one i1 as its first operand";
  return verifyControl(op);
}

static Type getScalarI32(MLIRContext *context) {
  return RankedTensorType::get({}, IntegerType::get(context, 32));
}

LogicalResult ForOp::verifyRegions() {
  if (getCount().getSizes().size() != 1)
    return emitOpError() << "expected one size as its count";
  return verifyControl(*this, getScalarI32(getContext()));
}

LogicalResult WhileOp::verifyRegions() { return verifyConditional(*this); }

LogicalResult IfOp::verifyRegions() { return verifyConditional(*this); }

LogicalResult MeasureOp::verifyRegions() {
  if (getInputs().empty() ||
      getInputs().front().getType() != getScalarI32(getContext()))
    return emitOpError() << "expected a tensor<i32> as its first operand";
  return verifyControl(*this);
}

} // namespace mlir::pumice
