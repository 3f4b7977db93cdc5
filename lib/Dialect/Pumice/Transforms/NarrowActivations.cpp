#include "pumice/Dialect/Pumice/Transforms/GraphBuilder.h"

#include "pumice/Dialect/Pumice/IR/Remarks.h"
#include "pumice/Dialect/Pumice/Transforms/Passes.h"
#include "pumice/Dialect/Pumice/Transforms/Precision.h"

namespace mlir::pumice {

#define GEN_PASS_DEF_NARROWACTIVATIONSPASS
#include "pumice/Dialect/Pumice/Transforms/Passes.h.inc"

/// The argument through which a kernel reads `use`.
static BlockArgument getArgument(OpOperand &use) {
  return cast<KernelOp>(use.getOwner())
      .getBody()
      ->getArgument(use.getOperandNumber());
}

/// Whether only kernels read `result`, and none of them writes into it.
static bool isBetweenKernels(KernelOp kernel, OpResult result) {
  auto isWritten = [](OpOperand &inner) {
    auto writer = dyn_cast<InPlaceOpInterface>(inner.getOwner());
    return writer && writer.getData() == inner.get();
  };
  return !kernel.getOverwritten(result.getResultNumber()) &&
         llvm::all_of(result.getUses(), [&](OpOperand &use) {
           return isa<KernelOp>(use.getOwner()) &&
                  llvm::none_of(getArgument(use).getUses(), isWritten);
         });
}

/// Whether the kernel sums up whole rows, as opposed to windows. Such results
/// are few, and overflow long before the data do.
static bool givesStatistics(KernelOp kernel) {
  Operation *anchor = kernel.getAnchor();
  return isa_and_present<RowOpInterface>(anchor) &&
         anchor->getResults().back().getType() !=
             anchor->getOperand(0).getType() &&
         kernel.getBody()->getOps<WindowsOp>().empty();
}

static void narrow(KernelOp kernel, OpResult result, Type element) {
  Type wide = result.getType();
  result.setType(withElement(wide, element));
  OpOperand &yielded =
      kernel.getBody()->back().getOpOperand(result.getResultNumber());
  GraphBuilder last(yielded.getOwner());
  // The report of an overflow names the nodes of this location.
  last.setLoc(yielded.get().getLoc());
  yielded.set(last.cast(yielded.get(), element));
  for (OpOperand &use : result.getUses()) {
    BlockArgument argument = getArgument(use);
    argument.setType(result.getType());
    GraphBuilder b(&argument.getOwner()->front());
    auto widened = arith::ExtFOp::create(b, wide, argument);
    argument.replaceAllUsesExcept(widened, widened);
  }
}

namespace {
struct NarrowActivationsPass
    : impl::NarrowActivationsPassBase<NarrowActivationsPass> {
  void runOnOperation() override {
    auto precision =
        getOperation()->getAttrOfType<TypeAttr>(PumiceDialect::kPrecisionAttr);
    if (!precision)
      return;
    PrecisionAnalysis analysis(getOperation());
    for (KernelOp kernel : collect<KernelOp>(getOperation())) {
      for (OpResult result : kernel.getResults()) {
        if (!getElementTypeOrSelf(result).isF32() ||
            kernel->getParentOfType<InitOp>() ||
            !isBetweenKernels(kernel, result))
          continue;
        if (const char *reason = givesStatistics(kernel)
                                     ? "it is a statistic of whole rows"
                                     : analysis.findReasonToStore(result))
          explain(kernel, "precision",
                  Twine("a result is stored in f32, because ") + reason);
        else
          narrow(kernel, result, precision.getValue());
      }
    }
  }
};
} // namespace

} // namespace mlir::pumice
