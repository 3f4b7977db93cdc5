#include "FusionRules.h"

#include "pumice/Dialect/Pumice/Transforms/GraphBuilder.h"

namespace mlir::pumice {

bool hasWholeRuns(Value tensor) {
  ArrayRef<int64_t> shape = cast<ShapedType>(tensor.getType()).getShape();
  return !shape.empty() && shape.back() > 0 &&
         shape.back() % kEpilogueColumns == 0;
}

/// Whether aligned runs of kEpilogueColumns stay together through the view.
static bool keepsColumns(Operation *view) {
  auto transpose = dyn_cast<TransposeOp>(view);
  return hasWholeRuns(view->getResult(0)) &&
         (!transpose || transpose.keepsLastAxis());
}

bool isTermOfReduction(Operation *op) {
  if (!op->hasTrait<OpTrait::Elementwise>() || !op->hasOneUse() ||
      !isa<ReduceOp>(*op->user_begin()) || !llvm::all_equal(op->getOperands()))
    return false;
  Value value = op->getOperand(0);
  if (auto widening = value.getDefiningOp<arith::ExtFOp>();
      widening && value.hasNUses(op->getNumOperands()))
    return !widening.getIn().hasOneUse();
  return !value.hasNUses(op->getNumOperands());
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
    if (!(getReading(use) == Reading::Pointwise || isa<ReshapeOp>(user)) ||
        !llvm::all_of(user->getOperands(), isOwnOrWeight))
      break;
    ops.push_back(user);
  }
  return {};
}

std::optional<Member> follow(OpOperand &use, Member from) {
  Operation *op = use.getOwner();
  from.isOnlyCut &= isa<FreeOpInterface>(op);
  if (use.get().getDefiningOp()->hasTrait<trait::Stored>())
    return std::nullopt;
  if (keepsIndex(use) || isa<MaterializeOp>(op))
    return from;
  if (isa<InvertibleViewOpInterface>(op))
    return Member{from.group, op, from.hasColumns && keepsColumns(op),
                  from.isOnlyCut};
  if (from.hasColumns && getReading(use) == Reading::Columns)
    return Member{from.group, op, /*hasColumns=*/true, /*isOnlyCut=*/true};
  // The elements that a crop drops are never stored, so its input must have no
  // other use.
  if (getReading(use) == Reading::Crop && use.get().hasOneUse())
    return Member{from.group, op, from.hasColumns, /*isOnlyCut=*/true};
  if (!from.hasColumns || getReading(use) != Reading::Grouped)
    return std::nullopt;
  // The slices that take every second, or fourth, column of one tensor are
  // computed at the same index, so they share a frame and can be combined.
  return isa<SliceOp>(op) ? Member{from.group, use.get().getAsOpaquePointer(),
                                   /*hasColumns=*/false, /*isOnlyCut=*/true}
                          : from;
}

} // namespace mlir::pumice
