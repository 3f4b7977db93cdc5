#ifndef PUMICE_SCHEDULE_TRANSFORMS_PASSES_H
#define PUMICE_SCHEDULE_TRANSFORMS_PASSES_H

#include "pumice/Dialect/Kernel/IR/KernelOps.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Pass/Pass.h"

namespace mlir::pumice {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "pumice/Schedule/Transforms/Passes.h.inc"

} // namespace mlir::pumice

#endif // PUMICE_SCHEDULE_TRANSFORMS_PASSES_H
