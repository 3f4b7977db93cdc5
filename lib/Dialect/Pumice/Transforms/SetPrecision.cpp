#include "pumice/Dialect/Pumice/Transforms/GraphBuilder.h"

#include "pumice/Dialect/Pumice/IR/NodeNames.h"
#include "pumice/Dialect/Pumice/Transforms/Passes.h"

#include "llvm/Support/GlobPattern.h"

namespace mlir::pumice {

#define GEN_PASS_DEF_SETPRECISIONPASS
#include "pumice/Dialect/Pumice/Transforms/Passes.h.inc"

/// A mask may hold numbers beyond f16. A weight's are still in its file, so
/// only its use can tell that it is one. A shader declares its own types.
static bool needsWide(Operation *user, int depth = 0) {
  if (isa<ViewOpInterface>(user) && depth < 4)
    return isKept(user) || llvm::any_of(user->getUsers(), [&](Operation *next) {
             return needsWide(next, depth + 1);
           });
  return isKept(user) ||
         isa<arith::AddFOp, arith::SelectOp, AttentionOp, CustomOp>(user);
}

static void narrowWeight(WeightOp weight, Type narrow) {
  RankedTensorType type = weight.getType();
  if (!type.getElementType().isF32() || type.getRank() < 2 || isKept(weight) ||
      llvm::any_of(weight->getUsers(),
                   [](Operation *user) { return needsWide(user); }))
    return;
  GraphBuilder b(weight);
  Value stored = WeightOp::create(b, type.clone(narrow), weight.getName());
  replaceWith(weight, b.cast(stored, type.getElementType()));
}

static void narrowOperands(Operation *product, unsigned count, Type narrow) {
  if (!getElementTypeOrSelf(product->getOperand(0)).isF32() || isKept(product))
    return;
  GraphBuilder b(product);
  for (OpOperand &operand : product->getOpOperands().take_front(count)) {
    Value value = operand.get();
    if (value.getDefiningOp<DequantizeOp>() && value.hasOneUse())
      value.setType(withElement(value.getType(), narrow));
    else
      operand.set(b.cast(value, narrow));
  }
}

namespace {
struct SetPrecisionPass : impl::SetPrecisionPassBase<SetPrecisionPass> {
  using Base::Base;

  LogicalResult markKept(StringRef glob) {
    ModuleOp module = getOperation();
    llvm::Expected<llvm::GlobPattern> pattern = llvm::GlobPattern::create(glob);
    if (!pattern)
      return module.emitError() << "keep-f32 '" << glob
                                << "': " << llvm::toString(pattern.takeError());
    bool matched = false;
    module.walk([&](Operation *op) {
      auto matches = [&](StringRef name) { return pattern->match(name); };
      if (llvm::none_of(getNodeNames(op->getLoc()), matches))
        return;
      op->setAttr(PumiceDialect::kKeepF32Attr, UnitAttr::get(&getContext()));
      matched = true;
    });
    if (!matched)
      return module.emitError() << "keep-f32 '" << glob << "' matches no node";
    return success();
  }

  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (precision.empty() || precision == "f32")
      return;
    if (precision != "f16" && precision != "bf16") {
      module.emitError() << "expected a precision of f32, f16 or bf16, found '"
                         << precision << "'";
      return signalPassFailure();
    }
    for (const std::string &glob : keepF32)
      if (failed(markKept(glob)))
        return signalPassFailure();

    Builder builder(module);
    Type narrow =
        precision == "f16" ? builder.getF16Type() : builder.getBF16Type();
    module->setAttr(PumiceDialect::kPrecisionAttr, TypeAttr::get(narrow));
    for (WeightOp weight : collect<WeightOp>(module))
      narrowWeight(weight, narrow);
    module.walk([&](MatmulOp matmul) { narrowOperands(matmul, 2, narrow); });
    module.walk(
        [&](AttentionOp attention) { narrowOperands(attention, 3, narrow); });
    foldAndSweep(module);
  }
};
} // namespace

} // namespace mlir::pumice
