#include "pumice/Dialect/Kernel/IR/KernelOps.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

#include "pumice/Dialect/Kernel/IR/KernelDialect.cpp.inc"
#include "pumice/Dialect/Kernel/IR/KernelEnums.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "pumice/Dialect/Kernel/IR/KernelAttrs.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "pumice/Dialect/Kernel/IR/KernelTypes.cpp.inc"
#define GET_OP_CLASSES
#include "pumice/Dialect/Kernel/IR/KernelOps.cpp.inc"

namespace mlir::pumice::kernel {

void KernelDialect::initialize() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "pumice/Dialect/Kernel/IR/KernelAttrs.cpp.inc"
      >();
  addTypes<
#define GET_TYPEDEF_LIST
#include "pumice/Dialect/Kernel/IR/KernelTypes.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "pumice/Dialect/Kernel/IR/KernelOps.cpp.inc"
      >();
}

Type getComputeType(Type element) {
  if (element.isInteger(1) || element.getIntOrFloatBitWidth() >= 32)
    return element;
  Builder builder(element.getContext());
  return element.isFloat() ? Type(builder.getF32Type()) : builder.getI32Type();
}

Type getWordsType(int64_t bytes, MLIRContext *context) {
  Type word = IntegerType::get(context, 32);
  return bytes <= 4 ? word : VectorType::get(bytes / 4, word);
}

LogicalResult FuncOp::verifyRegions() {
  if (!llvm::all_of(getBody()->getArgumentTypes(), llvm::IsaPred<BufferType>))
    return emitOpError() << "expected every argument to be a buffer";
  return success();
}

LogicalResult DispatchOp::verify() {
  if (getGrid().getSizes().size() != 3)
    return emitOpError() << "expected a grid of three sizes";
  if (std::optional<ArrayRef<int64_t>> inputs = getInPlace();
      inputs && (inputs->size() != getNumResults() ||
                 llvm::any_of(*inputs, [&](int64_t input) {
                   return input >= std::ssize(getInputs());
                 })))
    return emitOpError()
           << "expected in_place to have an input, or -1, for each result";
  if (getPlacement() && getPlacement()->size() != size_t{2} * getNumResults())
    return emitOpError() << "expected a block and an offset for each result";
  return success();
}

static LogicalResult verifyWords(Operation *op, int64_t bytes, Type words) {
  if (bytes > kChunkBytes || !llvm::isPowerOf2_64(bytes))
    return op->emitOpError()
           << "expected 1, 2, 4, 8 or 16 bytes, found " << bytes;
  Type expected = getWordsType(bytes, op->getContext());
  if (words != expected)
    return op->emitOpError() << "expected " << bytes << " bytes to be held in "
                             << expected << ", found " << words;
  return success();
}

LogicalResult LoadOp::verify() {
  return verifyWords(*this, getBytesAttr().getInt(), getType());
}

LogicalResult StoreOp::verify() {
  return verifyWords(*this, getBytesAttr().getInt(), getValue().getType());
}

static LogicalResult verifyWords(Operation *op, TypeRange scalars, Type element,
                                 Type words) {
  if (!element.isIntOrFloat() ||
      llvm::count(scalars, getComputeType(element)) != std::ssize(scalars))
    return op->emitOpError() << "scalars do not match elements of " << element;
  return verifyWords(op, std::ssize(scalars) * getElementBytes(element), words);
}

LogicalResult ToWordsOp::verify() {
  return verifyWords(*this, getOperandTypes(), getElement(), getType());
}

OpFoldResult ToWordsOp::fold(FoldAdaptor) {
  auto source = getValues().front().getDefiningOp<FromWordsOp>();
  if (source && source.getElement() == getElement() &&
      llvm::equal(source.getValues(), getValues()))
    return source.getWords();
  return {};
}

LogicalResult FromWordsOp::verify() {
  return verifyWords(*this, getResultTypes(), getElement(),
                     getWords().getType());
}

template <typename OpT>
static LogicalResult verifySharedAccess(OpT op, Type value) {
  Type element = op.getShared().getType().getElementType();
  if (op.getWord() ? isa<VectorType>(element) && value.isInteger(32)
                   : value == element)
    return success();
  return op.emitOpError() << value << " does not match elements of " << element;
}

LogicalResult ReadOp::verify() { return verifySharedAccess(*this, getType()); }

LogicalResult WriteOp::verify() {
  return verifySharedAccess(*this, getValue().getType());
}

LogicalResult MultiplyAddOp::verify() {
  MatrixType lhs = getLhs().getType(), rhs = getRhs().getType(),
             sum = getType();
  if (lhs.getRole() != Role::Lhs || rhs.getRole() != Role::Rhs ||
      sum.getRole() != Role::Accumulator || lhs.getRows() != sum.getRows() ||
      lhs.getColumns() != rhs.getRows() || rhs.getColumns() != sum.getColumns())
    return emitOpError()
           << "expected MxK lhs, KxN rhs and MxN accumulator matrices";
  return success();
}

} // namespace mlir::pumice::kernel
