#ifndef PUMICE_COMPILER_DIAGNOSTICS_H
#define PUMICE_COMPILER_DIAGNOSTICS_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/Diagnostics.h"

namespace mlir::pumice {

/// Prints a diagnostic and its notes, a line each, in the terms of someone who
/// has a model rather than IR:
///
///     model.mlir:3:8: error: node 'layer1/conv': ...
void printDiagnostic(const Diagnostic &diagnostic, raw_ostream &os);

/// Makes a diagnostic of each remark about the functions that `model` has now.
/// The variants and checks that the compiler adds would only repeat them.
void printRemarks(ModuleOp model);

} // namespace mlir::pumice

#endif // PUMICE_COMPILER_DIAGNOSTICS_H
