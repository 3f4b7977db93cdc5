#ifndef PUMICE_LIB_COMPILER_CANDIDATES_H
#define PUMICE_LIB_COMPILER_CANDIDATES_H

#include "mlir/IR/BuiltinOps.h"

namespace mlir::pumice {

/// What a tuner needs of a fused model, as JSON: each distinct kernel as a
/// function of its own, with up to `count` schedules of the kind `prefer`, or
/// of any. docs/tuning.md has the format.
std::string describeCandidates(ModuleOp model, StringRef prefer,
                               unsigned count);

} // namespace mlir::pumice

#endif // PUMICE_LIB_COMPILER_CANDIDATES_H
