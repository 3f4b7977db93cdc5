// The driver's files other than the module. Each appears whole or not at all.

#ifndef PUMICE_LIB_COMPILER_OUTPUT_H
#define PUMICE_LIB_COMPILER_OUTPUT_H

#include "pumice/Format/Module_generated.h"

#include "mlir/IR/BuiltinOps.h"

namespace mlir::pumice {

/// `-` is standard output.
LogicalResult writeText(StringRef text, StringRef path, MLIRContext *context);

/// Includes locations, because they hold the nodes' names.
LogicalResult writeIR(ModuleOp model, StringRef path);

/// Writes FOLDER/PROGRAM/NAME.mlir.
LogicalResult dumpIR(ModuleOp model, StringRef folder, StringRef program,
                     const Twine &name);

/// Writes FOLDER/PROGRAM/INDEX-KERNEL.spv for each kernel.
LogicalResult dumpSPIRV(const ::pumice::format::ProgramT &program,
                        StringRef folder, MLIRContext *context);

} // namespace mlir::pumice

#endif // PUMICE_LIB_COMPILER_OUTPUT_H
