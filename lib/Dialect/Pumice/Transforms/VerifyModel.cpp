#include "pumice/Dialect/Pumice/Transforms/GraphBuilder.h"

#include "pumice/Dialect/Pumice/Transforms/Passes.h"
#include "pumice/Format/Size.h"
#include "pumice/Target/Targets.h"

#include "mlir/Dialect/Math/IR/Math.h"

namespace mlir::pumice {

#define GEN_PASS_DEF_VERIFYMODELPASS
#include "pumice/Dialect/Pumice/Transforms/Passes.h.inc"

constexpr int64_t kMaxRank = 16;

static LogicalResult verifySize(Location location, AffineExpr size,
                                const Dims &dims, int64_t least = 0) {
  bool valid = true;
  size.walk([&](AffineExpr part) {
    if (auto symbol = dyn_cast<AffineSymbolExpr>(part))
      valid &= symbol.getPosition() < dims.getAll().size();
  });
  if (!valid)
    return emitError(location)
           << "size " << toString(size)
           << " uses a dimension that pumice.dims does not declare";
  if (Interval bounds = dims.getBounds(size);
      bounds.min < least || bounds.max > INT32_MAX)
    return emitError(location)
           << "size " << toString(size) << " ranges from " << bounds.min
           << " to " << bounds.max << "; the limits are " << least
           << " and 2^31 - 1";
  return success();
}

static LogicalResult verifyTarget(Location location, Type element,
                                  const Target &target) {
  // Only f64 is checked here. What narrow types need shows only in the SPIR-V.
  if (!element.isF64() || allows(target, Feature::Float64))
    return success();
  return emitError(location)
         << element << " needs the feature float64, which the target "
         << target.name << " lacks";
}

static LogicalResult verifyTensor(Value value, const Dims &dims,
                                  const Target &target) {
  Location location = value.getLoc();
  auto type = dyn_cast<RankedTensorType>(value.getType());
  if (!type || type.getRank() > kMaxRank)
    return emitError(location) << "expected a tensor of at most " << kMaxRank
                               << " axes, found " << value.getType();
  Type element = type.getElementType();
  bool isInteger = element.isSignlessInteger() &&
                   llvm::is_contained({1U, 8U, 16U, 32U, 64U},
                                      element.getIntOrFloatBitWidth());
  if (!isInteger && !isNarrowFloat(element) && !element.isF32() &&
      !element.isF64())
    return emitError(location)
           << "elements of " << element << " are not supported";
  if (type.hasStaticShape() ? type.getEncoding() != nullptr
                            : !isa_and_present<SizesAttr>(type.getEncoding()))
    return emitError(location)
           << "expected #pumice.sizes on a dynamic tensor and no "
              "other encoding, found "
           << type;
  for (AffineExpr size : getShape(type))
    if (failed(verifySize(location, size, dims)))
      return failure();
  if (int64_t elements = dims.getMaxElements(type);
      elements > INT32_MAX && !isChoiceOfMatrices(value))
    return emitError(location)
           << type << " has up to " << elements
           << " elements; the limit of 32-bit indices is 2^31 - 1";
  return verifyTarget(location, element, target);
}

static LogicalResult verifySlice(SliceOp op, const Dims &dims) {
  Shape input = getShape(op.getInput()), result = getShape(op.getResult());
  for (auto [axis, size] : llvm::enumerate(input)) {
    AffineExpr first =
        getAffineConstantExpr(op.getStarts()[axis], op.getContext());
    AffineExpr last = first + (result[axis] - 1) * op.getSteps()[axis];
    AffineExpr furthest = op.getSteps()[axis] > 0 ? last : first;
    bool inside = dims.getBounds(size - furthest).min > 0;
    if (dims.getMax(result[axis]) > 0 &&
        (!inside || (op.getSteps()[axis] < 0 && dims.getBounds(last).min < 0)))
      return op.emitOpError() << "may read outside axis " << axis
                              << ", of size " << toString(size);
  }
  return success();
}

static bool usesDim(TypeRange tensors, unsigned position) {
  return llvm::any_of(tensors, [&](Type tensor) {
    return llvm::any_of(getShape(tensor), [&](AffineExpr axis) {
      return axis.isFunctionOfSymbol(position);
    });
  });
}

static bool isMeasuredAround(Operation *op, unsigned position) {
  for (auto outer = op->getParentOfType<MeasureOp>(); outer;
       outer = outer->getParentOfType<MeasureOp>())
    if (outer.getDimension() == position)
      return true;
  return false;
}

/// Checks a size that an attribute holds, rather than a tensor's type.
static LogicalResult verifyAttributeSize(Operation *op, AffineExpr size,
                                         const Dims &dims, int64_t least) {
  TypeRange inputs = op->getParentOfType<func::FuncOp>().getArgumentTypes();
  for (auto [position, dim] : llvm::enumerate(dims.getAll()))
    if (size.isFunctionOfSymbol(position) && !usesDim(inputs, position) &&
        !isMeasuredAround(op, position))
      return op->emitOpError() << "uses the dimension " << dim.getName()
                               << ", which no input has";
  return verifySize(op->getLoc(), size, dims, least);
}

/// Nothing may need the dimension before `measure` has given it its value.
static LogicalResult verifyMeasure(MeasureOp measure, const Dims &dims) {
  uint64_t position = measure.getDimension();
  auto function = measure->getParentOfType<func::FuncOp>();
  if (position >= dims.getAll().size() ||
      usesDim(function.getArgumentTypes(), position))
    return measure.emitOpError()
           << "expected a dimension that pumice.dims declares and no input has";
  WalkResult walk = function.walk([&](Operation *op) -> WalkResult {
    auto other = dyn_cast<MeasureOp>(op);
    if (other && other != measure && other.getDimension() == position)
      return op->emitOpError() << "measures a dimension for the second time";
    if ((other && op->isAncestor(measure)) || measure->isAncestor(op) ||
        !usesDim(op->getResultTypes(), position) ||
        usesDim(op->getOperandTypes(), position))
      return success();
    return op->emitOpError()
           << "uses the dimension " << dims.getAll()[position].getName()
           << " outside the body of its pumice.measure";
  });
  return failure(walk.wasInterrupted());
}

static LogicalResult verifyTrips(ForOp loop, const Dims &dims) {
  if (failed(verifyAttributeSize(loop, loop.getTrips(), dims, 0)))
    return failure();
  if (int64_t trips = dims.getMax(loop.getTrips()); trips > ::pumice::maxTrips)
    return loop.emitOpError() << "makes up to " << trips
                              << " trips; the limit is " << ::pumice::maxTrips;
  return success();
}

/// Whether `op` treats an i1 as a number, which SPIR-V's booleans are not.
static bool countsWithBooleans(Operation *op) {
  using namespace arith;
  auto isBoolean = [](Type type) {
    return getElementTypeOrSelf(type).isInteger(1);
  };
  if (auto compare = dyn_cast<CmpIOp>(op))
    return isBoolean(compare.getLhs().getType()) &&
           compare.getPredicate() != CmpIPredicate::eq &&
           compare.getPredicate() != CmpIPredicate::ne;
  return !isa<AndIOp, OrIOp, XOrIOp, SelectOp, CmpFOp, ExtSIOp, ExtUIOp,
              TruncIOp, UIToFPOp>(op) &&
         (isBoolean(op->getOperand(0).getType()) ||
          isBoolean(op->getResult(0).getType()));
}

static LogicalResult verifyArithmetic(Operation *op) {
  if (countsWithBooleans(op))
    return op->emitOpError() << "does not take or give i1; extend to i32 first";
  if (auto truncation = dyn_cast<arith::TruncFOp>(op);
      truncation && truncation.getRoundingmode())
    return op->emitOpError() << "cannot choose how it rounds";
  // Upstream's verifier lets a dynamic axis match any other, so check again.
  Shape result = getShape(op->getResult(0));
  for (Value operand : op->getOperands())
    if (!areEqual(getShape(operand), result))
      return op->emitOpError()
             << "expected operands of shape " << toString(result) << ", found "
             << toString(getShape(operand));
  return success();
}

/// Refuses the dialect's other attributes: the module's, and the compiler's.
static LogicalResult verifyAttributes(Operation *op,
                                      ArrayRef<StringRef> allowed) {
  for (NamedAttribute attribute : op->getDiscardableAttrs())
    if (isa_and_present<PumiceDialect>(attribute.getNameDialect()) &&
        !llvm::is_contained(allowed, attribute.getName().getValue()))
      return op->emitOpError()
             << "cannot have the attribute " << attribute.getName();
  return success();
}

static bool isMadeByCompiler(Operation *op) {
  return isa<PackOp, UnpackOp, KernelOp, InitOp, OverwriteOp, MergePartsOp>(
             op) ||
         (isa<AttentionOp>(op) && cast<AttentionOp>(op).getParts()) ||
         (isa<DecodeOp>(op) && cast<DecodeOp>(op).getTerm()) ||
         (isa<GatherOp>(op) && cast<GatherOp>(op).getSkips());
}

static LogicalResult verifyOp(Operation *op, const Dims &dims) {
  if (isMadeByCompiler(op))
    return op->emitOpError()
           << "is made by the compiler, and cannot stand in a model";
  if (!isa_and_present<PumiceDialect>(op->getDialect()) &&
      !isSupportedArithmetic(op) && !isa<arith::ConstantOp, func::ReturnOp>(op))
    return op->emitOpError() << "is not supported";
  if (auto constant = dyn_cast<arith::ConstantOp>(op);
      constant && !isa<DenseIntOrFPElementsAttr>(constant.getValue()))
    return op->emitOpError() << "expected dense elements";
  if (isSupportedArithmetic(op) && failed(verifyArithmetic(op)))
    return failure();
  if (auto slice = dyn_cast<SliceOp>(op))
    return verifySlice(slice, dims);
  if (auto size = dyn_cast<SizeOp>(op))
    return verifyAttributeSize(op, size.getValue().getSizes().front(), dims,
                               -INT32_MAX);
  if (auto loop = dyn_cast<ForOp>(op))
    return verifyTrips(loop, dims);
  if (auto custom = dyn_cast<CustomOp>(op))
    return success(
        llvm::all_of(custom.getGrid().getSizes(), [&](AffineExpr count) {
          return succeeded(verifyAttributeSize(op, count, dims, 0));
        }));

  std::optional<Activation> activation;
  if (auto dense = dyn_cast<DenseOp>(op))
    activation = dense.getActivation();
  if (auto named = dyn_cast<ActivationOp>(op))
    activation = named.getKind();
  using enum Activation;
  bool transcendental =
      isa<math::ExpOp, math::LogOp, math::TanhOp, math::ErfOp, math::PowFOp,
          math::SinOp, math::CosOp>(op) ||
      (activation &&
       !llvm::is_contained({Relu, Sqrt, Rsqrt, Neg, Abs}, *activation));
  if (transcendental && getElementTypeOrSelf(op->getResult(0)).isF64())
    return op->emitOpError() << "has no f64 form on Vulkan; use f32";
  return success();
}

static LogicalResult verifyBlock(Block &block, const Dims &dims,
                                 const Target &target, size_t depth) {
  if (depth > ::pumice::maxControlDepth)
    return block.getParentOp()->emitOpError()
           << "is nested beyond the limit of " << ::pumice::maxControlDepth;
  for (Operation &op : block) {
    for (Value result : op.getResults())
      if (failed(verifyTensor(result, dims, target)))
        return failure();
    if (failed(verifyOp(&op, dims)) ||
        failed(verifyAttributes(
            &op, {PumiceDialect::kScheduleAttr, PumiceDialect::kKeepF32Attr})))
      return failure();
    for (Region &region : op.getRegions())
      if (failed(verifyBlock(region.front(), dims, target,
                             depth + !isa<MeasureOp>(op))))
        return failure();
  }
  return success();
}

static LogicalResult verifyFunction(func::FuncOp function, const Dims &dims,
                                    const Target &target) {
  if (!function.isPublic() || !function.getBody().hasOneBlock())
    return function.emitOpError()
           << "expected to be public, with a body of one block";
  if (failed(verifyAttributes(function, {})))
    return failure();
  for (Value argument : function.getArguments())
    if (failed(verifyTensor(argument, dims, target)))
      return failure();
  return success(
      succeeded(verifyBlock(function.front(), dims, target, /*depth=*/0)) &&
      llvm::all_of(collect<MeasureOp>(function), [&](MeasureOp measure) {
        return succeeded(verifyMeasure(measure, dims));
      }));
}

/// For a function that earlier stages have been run on, and that may have been
/// edited since. Later stages check the ops that the compiler made.
static LogicalResult verifyCompiled(func::FuncOp function,
                                    const Target &target) {
  if (!function.getBody().hasOneBlock())
    return function.emitOpError() << "expected a body of one block";
  Dims dims(function);
  auto isValid = [&](Value tensor) {
    return succeeded(verifyTensor(tensor, dims, target));
  };
  auto verify = [&](Operation *op) -> WalkResult {
    // Exporting a module checks its signature and its constants.
    if (op == function || isa<func::ReturnOp>(op) ||
        op->hasTrait<OpTrait::ConstantLike>())
      return success();
    bool isModelOp = !isMadeByCompiler(op) &&
                     op->getName().getDialectNamespace() != "kernel";
    return success(llvm::all_of(op->getOperands(), isValid) &&
                   llvm::all_of(op->getResults(), isValid) &&
                   (!isModelOp || succeeded(verifyOp(op, dims))));
  };
  return failure(function.walk<WalkOrder::PreOrder>(verify).wasInterrupted());
}

/// `types` has those of the states seen so far.
static LogicalResult verifyStates(func::FuncOp function, TypeRange tensors,
                                  ArrayAttr attributes,
                                  DenseMap<StringAttr, Type> &types) {
  DenseSet<StringAttr> seen;
  for (auto [type, fields] :
       llvm::zip(tensors,
                 attributes ? attributes.getValue() : ArrayRef<Attribute>())) {
    auto name = cast<DictionaryAttr>(fields).getAs<StringAttr>(
        PumiceDialect::kStateAttr);
    if (!name)
      continue;
    if (!seen.insert(name).second)
      return function.emitError() << "state " << name << " appears twice";
    if (!cast<ShapedType>(type).hasStaticShape())
      return function.emitError() << "expected state " << name
                                  << " to have a static shape, found " << type;
    if (Type first = types.try_emplace(name, type).first->second; first != type)
      return function.emitError()
             << "state " << name << " is both " << first << " and " << type;
  }
  return success();
}

namespace {
struct VerifyModelPass : impl::VerifyModelPassBase<VerifyModelPass> {
  using Base::Base;

  void runOnOperation() override {
    Dims dims(getOperation());
    Target target = getTarget(getOperation());
    DenseMap<StringAttr, Type> states;
    for (Operation &op : getOperation()) {
      auto function = dyn_cast<func::FuncOp>(op);
      if (!function && compiled && isa<SymbolOpInterface>(op))
        continue;
      if (!function)
        op.emitOpError() << "cannot stand outside a function";
      if (!function ||
          failed(compiled ? verifyCompiled(function, target)
                          : verifyFunction(function, dims, target)) ||
          failed(verifyStates(function, function.getArgumentTypes(),
                              function.getAllArgAttrs(), states)) ||
          failed(verifyStates(function, function.getResultTypes(),
                              function.getAllResultAttrs(), states)))
        return signalPassFailure();
    }
    markAllAnalysesPreserved();
  }
};
} // namespace

} // namespace mlir::pumice
