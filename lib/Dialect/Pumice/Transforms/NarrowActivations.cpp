#include "pumice/Dialect/Pumice/Transforms/GraphBuilder.h"

#include "pumice/Dialect/Pumice/Transforms/Passes.h"

namespace mlir::pumice {

#define GEN_PASS_DEF_NARROWACTIVATIONSPASS
#include "pumice/Dialect/Pumice/Transforms/Passes.h.inc"

/// The argument through which a kernel reads `use`.
static BlockArgument getArgument(OpOperand &use) {
  return cast<KernelOp>(use.getOwner())
      .getBody()
      ->getArgument(use.getOperandNumber());
}

/// Masks are made of such constants, which f16 would turn into infinities.
/// Their use cannot tell, as it does for weights: a residual is added too.
static bool hasHugeConstant(KernelOp kernel) {
  constexpr double kLargestHalf = 65504;
  auto isHuge = [](Value value) {
    double magnitude = std::abs(matchSplat(value).value_or(0));
    return magnitude > kLargestHalf && !std::isinf(magnitude);
  };
  return !kernel.getAnchor() &&
         llvm::any_of(kernel.getBody()->getOps<arith::ConstantOp>(), isHuge);
}

static bool mayNarrow(KernelOp kernel, OpResult result) {
  // A variance overflows f16 long before the data do.
  bool isStatistic =
      isa_and_present<ReduceOp, MomentsOp, QuantizeOp>(kernel.getAnchor()) &&
      kernel.getBody()->getOps<WindowsOp>().empty();
  if (!getElementTypeOrSelf(result).isF32() || isStatistic ||
      hasHugeConstant(kernel) ||
      kernel.getOverwritten(result.getResultNumber()) ||
      isKept(kernel.getYielded()[result.getResultNumber()].getDefiningOp()))
    return false;
  return llvm::all_of(result.getUses(), [](OpOperand &use) {
    return isa<KernelOp>(use.getOwner()) &&
           llvm::none_of(getArgument(use).getUses(), [](OpOperand &inner) {
             return isKept(inner.getOwner()) ||
                    (isa<InPlaceOpInterface>(inner.getOwner()) &&
                     inner.getOperandNumber() == 0);
           });
  });
}

static void narrow(KernelOp kernel, OpResult result, Type element) {
  Type wide = result.getType();
  result.setType(withElement(wide, element));
  OpOperand &yielded =
      kernel.getBody()->back().getOpOperand(result.getResultNumber());
  yielded.set(GraphBuilder(yielded.getOwner()).cast(yielded.get(), element));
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
    for (Block *body : getRunBodies(getOperation()))
      for (auto kernel : body->getOps<KernelOp>())
        for (OpResult result : kernel.getResults())
          if (mayNarrow(kernel, result))
            narrow(kernel, result, precision.getValue());
  }
};
} // namespace

} // namespace mlir::pumice
