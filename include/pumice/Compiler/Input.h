#ifndef PUMICE_COMPILER_INPUT_H
#define PUMICE_COMPILER_INPUT_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"

namespace mlir::pumice {

/// Parses and verifies a .mlir file; `-` is standard input. Null after an
/// error.
OwningOpRef<ModuleOp> readModel(StringRef path, MLIRContext *context);

} // namespace mlir::pumice

#endif // PUMICE_COMPILER_INPUT_H
