#ifndef PUMICE_LIB_CODEGEN_ARITHMETIC_H
#define PUMICE_LIB_CODEGEN_ARITHMETIC_H

#include "pumice/CodeGen/KernelBuilder.h"

namespace mlir::pumice {

/// Applies an `arith` or `math` op on tensors to lanes of its operands.
Lanes emitArithmetic(KernelBuilder &builder, Operation *op,
                     SmallVector<Lanes> operands);

} // namespace mlir::pumice

#endif // PUMICE_LIB_CODEGEN_ARITHMETIC_H
