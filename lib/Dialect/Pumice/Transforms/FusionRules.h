// What may share a kernel with what.

#ifndef PUMICE_LIB_DIALECT_PUMICE_TRANSFORMS_FUSIONRULES_H
#define PUMICE_LIB_DIALECT_PUMICE_TRANSFORMS_FUSIONRULES_H

#include "pumice/Dialect/Pumice/IR/PumiceOps.h"

namespace mlir::pumice {

/// The ops from `norm` up to the product that it feeds, if it has one row. Each
/// workgroup of the product repeats them, which costs less than a dispatch.
SmallVector<Operation *> findPrologue(NormOp norm);

/// The arithmetic before a product's left operand, if the product is so narrow
/// that repeating it in each tile's loads costs less than storing its result.
/// `isStored` tells which ops are in an epilogue already.
SmallVector<Operation *>
findArithmeticInLoads(MatmulOp product,
                      function_ref<bool(Operation *)> isStored);

/// A value in the epilogue of a group.
struct Member {
  size_t group;
  /// Identifies the index at which it is computed. An op can combine only
  /// members that have the same frame.
  const void *frame;
  /// Whether its last axis still has the product's columns, in aligned runs.
  bool hasColumns = false;
  /// Whether only free ops, such as views, lie between a slice and this value.
  bool isOnlyCut = false;
};

/// Whether `tensor` is one constant, repeated.
bool isUniform(Value tensor);
/// Whether the last axis divides into runs of kEpilogueColumns.
bool hasWholeRuns(Value tensor);
/// Whether `op` is among those that make the terms of a reduction, such as
/// squares, from a value that is stored anyway.
bool isTermOfReduction(Operation *op);
/// The member that the owner of `use` becomes if it joins the epilogue after
/// `from`; nothing if it cannot join.
std::optional<Member> follow(OpOperand &use, Member from);

} // namespace mlir::pumice

#endif // PUMICE_LIB_DIALECT_PUMICE_TRANSFORMS_FUSIONRULES_H
