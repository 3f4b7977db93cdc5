// The compiler's reasons for its choices. Each is an MLIR remark, and also
// stays in the location of its op, and so reaches the compiled module.

#ifndef PUMICE_DIALECT_PUMICE_IR_REMARKS_H
#define PUMICE_DIALECT_PUMICE_IR_REMARKS_H

#include "mlir/IR/Operation.h"

namespace mlir::pumice {

/// `topic` is the category by which `pumice-opt --remarks-filter` selects it.
void explain(Operation *op, StringRef topic, const Twine &text);
/// The texts that `explain` left in a location, oldest first.
SmallVector<StringRef> getRemarks(Location loc);
/// As a remark names an op: `arith.addf of node 'add_3'`.
std::string describeOp(Operation *op);

} // namespace mlir::pumice

#endif // PUMICE_DIALECT_PUMICE_IR_REMARKS_H
