#ifndef PUMICE_SUPPORT_ROUNDING_H
#define PUMICE_SUPPORT_ROUNDING_H

#include "pumice/Format/ElementType.h"
#include "pumice/Format/File.h"

#include <vector>

namespace mlir::pumice {

/// Whether both are floats, and `to` takes fewer bytes.
bool isNarrowing(::pumice::ElementType from, ::pumice::ElementType to);

/// Rounds floats to a narrower type, to nearest with ties to even. Fails on a
/// finite value that would become infinite.
::pumice::Result<std::vector<std::byte>> narrow(::pumice::Bytes values,
                                                ::pumice::ElementType from,
                                                ::pumice::ElementType to);

} // namespace mlir::pumice

#endif // PUMICE_SUPPORT_ROUNDING_H
