#ifndef PUMICE_DIALECT_PUMICE_IR_NODENAMES_H
#define PUMICE_DIALECT_PUMICE_IR_NODENAMES_H

#include "mlir/IR/Location.h"
#include "llvm/ADT/SetVector.h"

namespace mlir::pumice {

/// The model's own names for the nodes at a location, which may be fused.
inline SmallVector<StringRef> getNodeNames(Location loc) {
  llvm::SmallSetVector<StringRef, 4> names;
  loc->walk([&](Location part) {
    if (auto named = dyn_cast<NameLoc>(part))
      names.insert(named.getName());
    return WalkResult::advance();
  });
  return SmallVector<StringRef>(names.getArrayRef());
}

} // namespace mlir::pumice

#endif // PUMICE_DIALECT_PUMICE_IR_NODENAMES_H
