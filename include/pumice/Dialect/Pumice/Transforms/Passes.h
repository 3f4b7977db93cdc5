#ifndef PUMICE_DIALECT_PUMICE_TRANSFORMS_PASSES_H
#define PUMICE_DIALECT_PUMICE_TRANSFORMS_PASSES_H

#include "pumice/Dialect/Pumice/IR/PumiceOps.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::pumice {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "pumice/Dialect/Pumice/Transforms/Passes.h.inc"

} // namespace mlir::pumice

#endif // PUMICE_DIALECT_PUMICE_TRANSFORMS_PASSES_H
