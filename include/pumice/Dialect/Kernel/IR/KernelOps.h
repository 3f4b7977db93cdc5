#ifndef PUMICE_DIALECT_KERNEL_IR_KERNELOPS_H
#define PUMICE_DIALECT_KERNEL_IR_KERNELOPS_H

#include "pumice/Dialect/Pumice/IR/Sizes.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/SymbolTable.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "pumice/Dialect/Kernel/IR/KernelDialect.h.inc"
#include "pumice/Dialect/Kernel/IR/KernelEnums.h.inc"

#define GET_ATTRDEF_CLASSES
#include "pumice/Dialect/Kernel/IR/KernelAttrs.h.inc"
#define GET_TYPEDEF_CLASSES
#include "pumice/Dialect/Kernel/IR/KernelTypes.h.inc"
#define GET_OP_CLASSES
#include "pumice/Dialect/Kernel/IR/KernelOps.h.inc"

namespace mlir::pumice::kernel {

/// The scalar type in which a kernel computes with `element`.
Type getComputeType(Type element);
/// The one, two or four words that hold `bytes` bytes.
Type getWordsType(int64_t bytes, MLIRContext *context);

} // namespace mlir::pumice::kernel

#endif // PUMICE_DIALECT_KERNEL_IR_KERNELOPS_H
