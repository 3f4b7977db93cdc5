#include "pumice/Dialect/Pumice/Transforms/GraphBuilder.h"

#include "pumice/Dialect/Pumice/IR/NodeNames.h"
#include "pumice/Dialect/Pumice/IR/Remarks.h"
#include "pumice/Dialect/Pumice/Transforms/Passes.h"
#include "pumice/Dialect/Pumice/Transforms/Precision.h"

#include "llvm/Support/GlobPattern.h"

namespace mlir::pumice {

#define GEN_PASS_DEF_SETPRECISIONPASS
#include "pumice/Dialect/Pumice/Transforms/Passes.h.inc"

/// The least magnitude that f16 rounds to infinity.
constexpr float kOverflow = 65520;
/// Calibration leaves room for inputs that give larger values than its samples.
constexpr float kCalibrationLimit = kOverflow / 4;

static void narrowWeight(WeightOp weight, Type narrow) {
  RankedTensorType type = weight.getType();
  GraphBuilder b(weight);
  Value stored = WeightOp::create(b, type.clone(narrow), weight.getName());
  replaceWith(weight, b.cast(stored, type.getElementType()));
}

/// All the operands but attention's mask and position.
static unsigned countFactors(Operation *product) {
  return llvm::count_if(product->getOpOperands(), [](OpOperand &use) {
    return getReading(use) == Reading::Repeated;
  });
}

static void narrowFactors(Operation *product, Type narrow) {
  GraphBuilder b(product);
  for (OpOperand &operand :
       product->getOpOperands().take_front(countFactors(product))) {
    Value value = operand.get();
    if (value.getDefiningOp<EncodedOpInterface>() && value.hasOneUse())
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
    std::string fault = pattern ? "" : llvm::toString(pattern.takeError());
    // A node's own name selects it, whatever characters it has.
    auto matches = [&](StringRef name) {
      return name == glob || (fault.empty() && pattern->match(name));
    };
    bool matched = false;
    module.walk([&](Operation *op) {
      if (llvm::none_of(getNodeNames(op->getLoc()), matches))
        return;
      op->setAttr(PumiceDialect::kKeepF32Attr, UnitAttr::get(&getContext()));
      matched = true;
    });
    if (!matched)
      return module.emitError()
             << "keep-f32 '" << glob << "'"
             << (fault.empty() ? " matches no node" : ": " + fault);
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
    Type narrow = precision == "f16" && !calibrating ? builder.getF16Type()
                                                     : builder.getBF16Type();
    module->setAttr(PumiceDialect::kPrecisionAttr, TypeAttr::get(narrow));
    if (precision == "f16")
      module->setAttr(
          PumiceDialect::kOverflowLimitAttr,
          builder.getF32FloatAttr(calibrating ? kCalibrationLimit : kOverflow));

    PrecisionAnalysis analysis(module);
    SmallVector<Operation *> products;
    DenseSet<Operation *> wideWeights;
    module.walk([&](Operation *op) {
      if (isKept(op))
        keepAcrossRewrites(op);
      if (!isa<MatmulOp, AttentionOp>(op) ||
          !getElementTypeOrSelf(op->getOperand(0)).isF32())
        return;
      const char *reason = analysis.findReasonToMultiply(op, countFactors(op));
      if (!reason)
        return products.push_back(op);
      explain(op, "precision",
              describeOp(op) + " multiplies in f32, because " + reason);
      for (Value factor : op->getOperands())
        wideWeights.insert(skipViewsAndCasts(factor).getDefiningOp());
    });
    auto weights =
        llvm::filter_to_vector(collect<WeightOp>(module), [&](WeightOp weight) {
          return getElementTypeOrSelf(weight).isF32() && !weight.getFile() &&
                 weight.getType().getRank() >= 2 &&
                 !wideWeights.contains(weight) &&
                 !analysis.findReasonToStore(weight);
        });
    for (WeightOp weight : weights)
      narrowWeight(weight, narrow);
    for (Operation *product : products)
      narrowFactors(product, narrow);
    foldAndSweep(module);
  }
};
} // namespace

} // namespace mlir::pumice
