#ifndef PUMICE_DIALECT_KERNEL_TRANSFORMS_STRUCTURE_H
#define PUMICE_DIALECT_KERNEL_TRANSFORMS_STRUCTURE_H

#include "mlir/IR/Operation.h"

#include <unordered_map>

namespace mlir::pumice::kernel {

/// Recognises ops that differ only in locations and in their own symbol name.
/// Each must have one region, isolated from above, and no operands.
class StructureSet {
public:
  /// The first op that was inserted with this structure, which may be `op`.
  Operation *insert(Operation *op);

private:
  std::unordered_multimap<size_t, Operation *> opsByHash;
};

} // namespace mlir::pumice::kernel

#endif // PUMICE_DIALECT_KERNEL_TRANSFORMS_STRUCTURE_H
