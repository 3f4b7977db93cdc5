#ifndef PUMICE_DIALECT_KERNEL_TRANSFORMS_PASSES_H
#define PUMICE_DIALECT_KERNEL_TRANSFORMS_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::pumice::kernel {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "pumice/Dialect/Kernel/Transforms/Passes.h.inc"

} // namespace mlir::pumice::kernel

#endif // PUMICE_DIALECT_KERNEL_TRANSFORMS_PASSES_H
