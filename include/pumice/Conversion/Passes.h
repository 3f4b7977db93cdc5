#ifndef PUMICE_CONVERSION_PASSES_H
#define PUMICE_CONVERSION_PASSES_H

#include "pumice/Dialect/Kernel/IR/KernelOps.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVDialect.h"
#include "mlir/Pass/Pass.h"

namespace mlir::pumice {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "pumice/Conversion/Passes.h.inc"

} // namespace mlir::pumice

#endif // PUMICE_CONVERSION_PASSES_H
