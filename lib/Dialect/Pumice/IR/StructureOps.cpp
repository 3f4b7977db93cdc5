#include "Verification.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

namespace mlir::pumice {

Value skipViewsAndCasts(Value value) {
  while (isa_and_present<ViewOpInterface, arith::ExtFOp, arith::TruncFOp>(
      value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  return value;
}

bool isAtRest(Value value) {
  return isa_and_present<WeightOp, arith::ConstantOp, InitOp>(
      value.getDefiningOp());
}

StringAttr getStateName(Value value) {
  auto argument = dyn_cast<BlockArgument>(value);
  auto function =
      argument
          ? dyn_cast<FunctionOpInterface>(argument.getOwner()->getParentOp())
          : nullptr;
  return function ? function.getArgAttrOfType<StringAttr>(
                        argument.getArgNumber(), PumiceDialect::kStateAttr)
                  : nullptr;
}

std::optional<float> getOverflowLimit(Operation *op) {
  auto cast = dyn_cast_if_present<arith::TruncFOp>(op);
  if (!cast || !getElementTypeOrSelf(cast.getIn()).isF32())
    return std::nullopt;
  auto module = op->getParentOfType<ModuleOp>();
  auto limit =
      module->getAttrOfType<FloatAttr>(PumiceDialect::kOverflowLimitAttr);
  if (!limit || module->getAttr(PumiceDialect::kPrecisionAttr) !=
                    TypeAttr::get(getElementTypeOrSelf(cast)))
    return std::nullopt;
  return limit.getValueAsDouble();
}

unsigned countReservedAddresses(Operation *op) {
  // The parameter block, and the word that reports an overflow.
  while (op->getParentOp())
    op = op->getParentOp();
  return op->hasAttr(PumiceDialect::kOverflowLimitAttr) ? 2 : 1;
}

LogicalResult CustomOp::verify() {
  if (getNumResults() == 0)
    return emitOpError() << "expected a result";
  if (getGrid().getSizes().size() != 3)
    return emitOpError() << "expected a grid of three sizes";
  return success();
}

static LogicalResult verifyBody(Operation *op, Block &body) {
  if (body.getArgumentTypes() != op->getOperandTypes())
    return op->emitOpError() << "expected a block argument like each operand";
  auto yield = body.empty() ? nullptr : dyn_cast<YieldOp>(body.back());
  if (!yield || yield.getOperandTypes() != op->getResultTypes())
    return op->emitOpError() << "expected a pumice.yield of its result types";
  return success();
}

LogicalResult InitOp::verifyRegions() { return verifyBody(*this, *getBody()); }

static bool isAnchor(Operation &op) { return op.hasTrait<trait::Anchor>(); }

Operation *KernelOp::getAnchor() {
  for (Operation &op : llvm::reverse(*getBody()))
    if (isAnchor(op))
      return &op;
  return nullptr;
}

NormOp KernelOp::getPrologue() {
  auto norms = getBody()->getOps<NormOp>();
  return !norms.empty() && isa<MatmulOp, QuantizeOp>(getAnchor())
             ? *norms.begin()
             : nullptr;
}

/// The tensor of which `tensor` is another shape or precision.
static Value getOriginal(Value tensor) {
  while (isa_and_present<ReshapeOp, arith::ExtFOp, arith::TruncFOp>(
      tensor.getDefiningOp()))
    tensor = tensor.getDefiningOp()->getOperand(0);
  return tensor;
}

bool KernelOp::isNormInput(Value tensor) {
  auto norms = getBody()->getOps<NormOp>();
  return !norms.empty() && isa<RowOpInterface>(getAnchor()) &&
         getOriginal((*norms.begin()).getInput()) == getOriginal(tensor);
}

OpOperand *KernelOp::getOverwritten(unsigned result) {
  auto op = getYielded()[result].getDefiningOp<InPlaceOpInterface>();
  return op && op.getData()
             ? &getOperation()->getOpOperand(
                   cast<BlockArgument>(op.getData()).getArgNumber())
             : nullptr;
}

LogicalResult KernelOp::verifyRegions() {
  if (getNumResults() == 0)
    return emitOpError() << "expected a result";
  if (llvm::count_if(*getBody(), isAnchor) > (getPrologue() ? 2 : 1))
    return emitOpError() << "expected at most one anchor";
  for (auto op : getBody()->getOps<InPlaceOpInterface>())
    if (op.getData() && !isa<BlockArgument>(op.getData()))
      return op->emitOpError()
             << "expected to write into an input of its kernel";
  return verifyBody(*this, *getBody());
}

static LogicalResult verifyPacked(Operation *op, Value words, Value matrix,
                                  uint64_t bits) {
  if (!llvm::is_contained({4U, 5U, 6U, 8U, 16U}, bits))
    return op->emitOpError()
           << "expected 4, 5, 6, 8 or 16 bits, found " << bits;
  size_t rank = getShape(matrix).size() + 2;
  return failure(failed(verifyRank(op, "a matrix", matrix, 2)) ||
                 failed(verifyRank(op, "words", words, rank, rank)));
}

LogicalResult PackOp::verify() {
  return failure(
      failed(verifyList(*this, "fragment", getFragment(), 2, 8)) ||
      failed(verifyPacked(*this, getResult(), getInput(), getBits())));
}

LogicalResult UnpackOp::verify() {
  bool quantized = getBits() != getType().getElementTypeBitWidth();
  if (quantized != (getScales() != nullptr) ||
      quantized != (getGroupSize().value_or(0) > 0))
    return emitOpError() << "expected scales and a group size with codes, and "
                            "only with them";
  return verifyPacked(*this, getWords(), getResult(), getBits());
}

} // namespace mlir::pumice
