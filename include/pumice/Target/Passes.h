#ifndef PUMICE_TARGET_PASSES_H
#define PUMICE_TARGET_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::pumice {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "pumice/Target/Passes.h.inc"

} // namespace mlir::pumice

#endif // PUMICE_TARGET_PASSES_H
