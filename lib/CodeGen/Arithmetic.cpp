// Kernels hold narrow integers sign-extended in i32, and narrow floats in f32.
// This file makes `arith` and `math` ops act as if on the narrow types.

#include "Arithmetic.h"

#include "pumice/CodeGen/Functions.h"

#include "mlir/IR/TypeUtilities.h"

namespace mlir::pumice {

/// Whether `op` needs its operands zero-extended. Unsigned comparisons do not,
/// because sign extension keeps their order.
static bool readsUnsigned(Operation *op) {
  return isa<arith::DivUIOp, arith::RemUIOp, arith::ShRUIOp, arith::ExtUIOp,
             arith::UIToFPOp>(op);
}

/// Spells out the predicates that Vulkan lacks.
static Vector compareFloats(arith::CmpFPredicate predicate, const Vector &a,
                            const Vector &b) {
  using enum arith::CmpFPredicate;
  if (predicate == AlwaysFalse || predicate == AlwaysTrue)
    return getConstant(a.getBuilder(),
                       a.getBuilder().getBoolAttr(predicate == AlwaysTrue));
  if (predicate != UNO && predicate != ORD)
    return compare(predicate, a, b);
  Vector either = emitIsNan(a) | emitIsNan(b);
  return predicate == UNO ? either : either ^ -1;
}

Vector emitArithmetic(KernelBuilder &builder, Operation *op,
                      SmallVector<Vector> operands) {
  Type from = getElementTypeOrSelf(op->getOperand(0));
  Type to = getElementTypeOrSelf(op->getResult(0));
  Type type = kernel::getComputeType(to);
  if (isa<arith::BitcastOp>(op))
    return Vector::zip(operands, [&](ValueRange scalar) {
      return builder.fromWords(builder.toWords(scalar, from), to, 1)[0];
    });

  if (auto comparison = dyn_cast<arith::CmpFOp>(op))
    return compareFloats(comparison.getPredicate(), operands[0], operands[1]);
  if (readsUnsigned(op) && from != operands.front().getType()) {
    auto mask =
        static_cast<double>(llvm::maxUIntN(from.getIntOrFloatBitWidth()));
    for (Vector &operand : operands)
      operand = operand & mask;
  }
  bool isCast = isa<CastOpInterface>(op);
  Vector result = operands.front();
  if (!isCast || result.getType() != type)
    result = Vector::zip(operands, [&](ValueRange scalars) {
      return builder
          .OpBuilder::create(OperationState(builder.getLoc(), op->getName(),
                                            scalars, type,
                                            op->getAttrDictionary().getValue()))
          ->getResult(0);
    });
  return isCast || to.isInteger() ? builder.narrow(result, to) : result;
}

} // namespace mlir::pumice
