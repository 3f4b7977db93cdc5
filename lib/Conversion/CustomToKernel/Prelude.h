#ifndef PUMICE_LIB_CONVERSION_CUSTOMTOKERNEL_PRELUDE_H
#define PUMICE_LIB_CONVERSION_CUSTOMTOKERNEL_PRELUDE_H

#include "pumice/Dialect/Pumice/IR/PumiceOps.h"

namespace mlir::pumice {

/// Whether the shader needs the parameter block, for its tensors' sizes.
bool hasDynamicTensors(CustomOp op);
/// The GLSL that goes before the op's own.
std::string writePrelude(CustomOp op);

} // namespace mlir::pumice

#endif // PUMICE_LIB_CONVERSION_CUSTOMTOKERNEL_PRELUDE_H
