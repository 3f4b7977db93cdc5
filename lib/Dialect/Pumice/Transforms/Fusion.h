#ifndef PUMICE_LIB_DIALECT_PUMICE_TRANSFORMS_FUSION_H
#define PUMICE_LIB_DIALECT_PUMICE_TRANSFORMS_FUSION_H

#include "pumice/Dialect/Pumice/IR/PumiceOps.h"

namespace mlir::pumice {

/// The ops of one future kernel.
struct FusionGroup {
  /// In the block's order. A view may be in many groups.
  SmallVector<Operation *> ops;
  SetVector<Value> inputs;
  /// Never empty.
  SmallVector<Value> results;
  /// For each result, why the kernel stores it and does not fuse its reader.
  SmallVector<std::string> reasons;
};

/// Groups every op that `body`'s terminator needs. Each group comes after those
/// whose results it reads.
std::vector<FusionGroup> findFusionGroups(Block &body, size_t maxBuffers);

} // namespace mlir::pumice

#endif // PUMICE_LIB_DIALECT_PUMICE_TRANSFORMS_FUSION_H
