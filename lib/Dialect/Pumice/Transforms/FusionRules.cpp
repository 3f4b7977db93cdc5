#include "FusionRules.h"

#include "GraphBuilder.h"

#include "pumice/CodeGen/ElementEmitter.h"

namespace mlir::pumice {

bool isFree(Operation *op) {
  return isa<ViewOpInterface, PadOp, IotaOp, SizeOp, DequantizeOp,
             arith::ExtFOp, arith::TruncFOp>(op);
}

bool hasWholeRuns(Value tensor) {
  ArrayRef<int64_t> shape = cast<ShapedType>(tensor.getType()).getShape();
  return !shape.empty() && shape.back() > 0 &&
         shape.back() % kEpilogueColumns == 0;
}

/// Whether runs of the last axis stay runs through an invertible view.
static bool keepsColumns(Operation *view) {
  auto transpose = dyn_cast<TransposeOp>(view);
  return hasWholeRuns(view->getResult(0)) &&
         (!transpose || transpose.keepsLastAxis());
}

SmallVector<Operation *> findPrologue(NormOp norm) {
  Dims dims(norm);
  int64_t length =
      dims.getMaxElements(getSizes(norm.getInput(), norm.getAxes()));
  if (length == 0 || dims.getMaxElements(norm.getType()) != length ||
      getElementTypeOrSelf(norm).isF64())
    return {};
  SmallVector<Operation *> ops = {norm};
  while (ops.back()->hasOneUse() && ops.size() < 8) {
    OpOperand &use = *ops.back()->use_begin();
    Operation *user = use.getOwner();
    if (isa<MatmulOp>(user) && use.getOperandNumber() == 0 &&
        dims.getMaxElements(user->getResult(0).getType()) > 0)
      return ops;
    auto isOwnOrWeight = [&](Value operand) {
      return operand == use.get() || isViewOfWeight(operand);
    };
    if (!(isPointwise(use) || isa<ReshapeOp>(user)) ||
        !llvm::all_of(user->getOperands(), isOwnOrWeight))
      break;
    ops.push_back(user);
  }
  return {};
}

std::optional<Member> follow(OpOperand &use, Member from) {
  Operation *op = use.getOwner();
  from.isOnlyCut &= isFree(op);
  if (isa<MaterializeOp, InPlaceOpInterface>(use.get().getDefiningOp()))
    return std::nullopt;
  if (isPointwise(use) || isUpdate(use) || isa<MaterializeOp>(op))
    return from;
  if (isa<InvertibleViewOpInterface>(op))
    return Member{from.group, op, from.hasColumns && keepsColumns(op),
                  from.isOnlyCut};
  if (from.hasColumns && takesColumns(use))
    return Member{from.group, op, /*hasColumns=*/true, /*isOnlyCut=*/true};
  if (!from.hasColumns || !takesPairs(use))
    return std::nullopt;
  // The two halves of the pairs are in one frame.
  return isa<SliceOp>(op) ? Member{from.group, use.get().getAsOpaquePointer(),
                                   /*hasColumns=*/false, /*isOnlyCut=*/true}
                          : from;
}

} // namespace mlir::pumice
