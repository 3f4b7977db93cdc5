// How types, sizes and constants of the IR are spelled in the module format.

#ifndef PUMICE_LIB_EXPORT_ENCODING_H
#define PUMICE_LIB_EXPORT_ENCODING_H

#include "pumice/Dialect/Pumice/IR/Sizes.h"
#include "pumice/Format/ElementType.h"
#include "pumice/Format/ModuleWriter.h"

#include "mlir/Dialect/SPIRV/IR/SPIRVOps.h"
#include "mlir/IR/BuiltinAttributes.h"

namespace mlir::pumice {

/// Nothing for a type that the format lacks.
std::optional<format::ElementType> encodeElementType(Type type,
                                                     bool isUnsigned = false);

std::unique_ptr<format::SizeT> encodeSize(AffineExpr size);

/// Gives the elements to `sink` as they lie in device memory. A splat is
/// repeated piece by piece.
::pumice::Result<> encodeElements(DenseElementsAttr elements,
                                  const ::pumice::WeightSink &sink);

/// Records the roofline of the module's target, for the arithmetic of `kernel`.
void encodePeaks(spirv::ModuleOp kernel, format::KernelT &encoded);

} // namespace mlir::pumice

#endif // PUMICE_LIB_EXPORT_ENCODING_H
