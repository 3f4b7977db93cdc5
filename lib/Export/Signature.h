#ifndef PUMICE_LIB_EXPORT_SIGNATURE_H
#define PUMICE_LIB_EXPORT_SIGNATURE_H

#include "Encoding.h"

#include "mlir/IR/BuiltinOps.h"

namespace mlir::pumice {

/// The argument that first has each state, in the module's order.
using States = llvm::MapVector<StringAttr, BlockArgument>;
States collectStates(ModuleOp model);

/// Fills in what callers see of a model: its metadata, dimensions and entry
/// points. These are the same for every program.
LogicalResult encodeSignature(ModuleOp model, format::ModuleT &header);

} // namespace mlir::pumice

#endif // PUMICE_LIB_EXPORT_SIGNATURE_H
