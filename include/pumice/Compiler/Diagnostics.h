#ifndef PUMICE_COMPILER_DIAGNOSTICS_H
#define PUMICE_COMPILER_DIAGNOSTICS_H

#include "mlir/IR/Diagnostics.h"

namespace mlir::pumice {

/// Prints a diagnostic and its notes, a line each, in the terms of someone who
/// has a model rather than IR:
///
///     model.mlir:3:8: error: node 'layer1/conv': ...
void printDiagnostic(const Diagnostic &diagnostic, raw_ostream &os);

} // namespace mlir::pumice

#endif // PUMICE_COMPILER_DIAGNOSTICS_H
