#ifndef PUMICE_LIB_EXPORT_PROGRAM_H
#define PUMICE_LIB_EXPORT_PROGRAM_H

#include "Weights.h"

namespace mlir::pumice {

/// Encodes a model whose kernels are SPIR-V and whose plans are verified, and
/// adds what it reads to `weights`. Null after an error.
std::unique_ptr<format::ProgramT> encodeProgram(ModuleOp model,
                                                WeightTable &weights);

} // namespace mlir::pumice

#endif // PUMICE_LIB_EXPORT_PROGRAM_H
