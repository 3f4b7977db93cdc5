#ifndef PUMICE_LIB_CODEGEN_ARITHMETIC_H
#define PUMICE_LIB_CODEGEN_ARITHMETIC_H

#include "pumice/CodeGen/KernelBuilder.h"

namespace mlir::pumice {

/// Applies an `arith` or `math` op on tensors to components of its operands.
Vector emitArithmetic(KernelBuilder &builder, Operation *op,
                      SmallVector<Vector> operands);

} // namespace mlir::pumice

#endif // PUMICE_LIB_CODEGEN_ARITHMETIC_H
