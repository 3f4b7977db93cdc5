// What may share a kernel with what.

#ifndef PUMICE_LIB_DIALECT_PUMICE_TRANSFORMS_FUSIONRULES_H
#define PUMICE_LIB_DIALECT_PUMICE_TRANSFORMS_FUSIONRULES_H

#include "pumice/Dialect/Pumice/IR/PumiceOps.h"

namespace mlir::pumice {

/// The ops from `norm` up to a product, if they are worth repeating in each of
/// its workgroups: that costs less than a dispatch when there is one row.
SmallVector<Operation *> findPrologue(NormOp norm);

/// A value in the epilogue of a group.
struct Member {
  size_t group;
  /// Members of one frame are computed at one index.
  const void *frame;
  /// Its last axis has the runs of a product's columns.
  bool hasColumns = false;
  /// Nothing has been computed since a slice.
  bool isOnlyCut = false;
};

/// Whether the last axis divides into runs of kEpilogueColumns.
bool hasWholeRuns(Value tensor);
/// What the owner of `use` would be, following `from` in its epilogue.
std::optional<Member> follow(OpOperand &use, Member from);

} // namespace mlir::pumice

#endif // PUMICE_LIB_DIALECT_PUMICE_TRANSFORMS_FUSIONRULES_H
