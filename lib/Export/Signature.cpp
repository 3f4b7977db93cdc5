#include "Signature.h"

#include "pumice/Dialect/Kernel/IR/KernelOps.h"
#include "pumice/Dialect/Pumice/IR/PumiceOps.h"
#include "pumice/Dialect/Pumice/IR/Sizes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/StringSet.h"

namespace mlir::pumice {

States collectStates(ModuleOp model) {
  States states;
  for (auto function : model.getOps<func::FuncOp>())
    for (BlockArgument argument : function.getArguments())
      if (StringAttr name = getStateName(argument))
        states.try_emplace(name, argument);
  return states;
}

/// A dimension with a step may be spelled as a count of steps, times the step.
static AffineExpr getPlainSize(AffineExpr size, const Dims &dims) {
  for (unsigned position : llvm::seq(dims.getAll().size())) {
    AffineExpr dim = getAffineSymbolExpr(position, size.getContext());
    if (int64_t step = dims.getDivisor(dim);
        step > 1 && areEqual(size, dim.floorDiv(step) * step))
      return dim;
  }
  return size;
}

using Tensors = std::vector<std::unique_ptr<format::TensorT>>;

static LogicalResult encodeTensor(Operation *function, StringRef role,
                                  const Twine &name, Type type, bool isUnsigned,
                                  Tensors &tensors) {
  auto &tensor = tensors.emplace_back(std::make_unique<format::TensorT>());
  tensor->name = name.str();
  std::optional<format::ElementType> element;
  if (auto ranked = dyn_cast<RankedTensorType>(type))
    element = encodeElementType(ranked.getElementType(), isUnsigned);
  if (!element)
    return function->emitError() << role << " '" << tensor->name
                                 << "' has the unsupported type " << type;
  tensor->element_type = *element;
  Dims dims(function);
  for (AffineExpr size : getShape(type))
    tensor->shape.push_back(encodeSize(getPlainSize(size, dims)));
  return success();
}

/// Encodes a function's inputs or outputs, as `role` says. `attrs` has a
/// dictionary for each, or is null.
static LogicalResult encodeTensors(func::FuncOp function, StringRef role,
                                   TypeRange types, ArrayAttr attrs,
                                   Tensors &tensors) {
  llvm::StringSet<> names;
  for (auto [index, type] : llvm::enumerate(types)) {
    auto fields = attrs ? cast<DictionaryAttr>(attrs[index])
                        : DictionaryAttr::get(function.getContext());
    if (fields.contains(PumiceDialect::kStateAttr))
      continue;
    auto given = fields.getAs<StringAttr>(PumiceDialect::kNameAttr);
    std::string name =
        given ? given.str() : (role + Twine(tensors.size())).str();
    if (!names.insert(name).second)
      return function.emitError("two ")
             << role << "s are named '" << name << "'";
    if (failed(encodeTensor(function, role, name, type,
                            fields.contains(PumiceDialect::kUnsignedAttr),
                            tensors)))
      return failure();
  }
  return success();
}

/// The runtime learns a dimension's value from an input's shape, or measures
/// it.
static LogicalResult requireKnownDims(func::FuncOp function, const Dims &dims) {
  DenseSet<AffineExpr> known, used;
  auto use = [&](ArrayRef<AffineExpr> sizes) { used.insert_range(sizes); };
  for (Type type : function.getArgumentTypes()) {
    for (AffineExpr size : getShape(type))
      known.insert(getPlainSize(size, dims));
    use(getShape(type));
  }
  function.walk([&](kernel::DispatchOp dispatch) {
    use(dispatch.getGrid().getSizes());
    for (Type type : dispatch.getResultTypes())
      use(getShape(type));
  });
  function.walk([&](MeasureOp op) {
    known.insert(getAffineSymbolExpr(op.getDimension(), op.getContext()));
  });
  function.walk([&](ForOp loop) { use(loop.getTrips()); });

  for (auto [position, dim] : llvm::enumerate(dims.getAll())) {
    auto usesDim = [&](AffineExpr size) {
      return size.isFunctionOfSymbol(position);
    };
    if (!known.contains(getAffineSymbolExpr(position, dim.getContext())) &&
        llvm::any_of(used, usesDim))
      return function.emitError("entry point '")
             << function.getName() << "' uses the dimension '"
             << dim.getName().getValue()
             << "', which is not a whole axis of any of its inputs";
  }
  return success();
}

LogicalResult encodeSignature(ModuleOp model, format::ModuleT &header) {
  if (auto metadata =
          model->getAttrOfType<DictionaryAttr>(PumiceDialect::kMetadataAttr)) {
    for (NamedAttribute field : metadata) {
      auto &property =
          header.metadata.emplace_back(std::make_unique<format::PropertyT>());
      property->key = field.getName().str();
      property->value = cast<StringAttr>(field.getValue()).str();
    }
  }

  Dims dims(model);
  for (DimAttr dim : dims.getAll()) {
    auto &dimension =
        header.dimensions.emplace_back(std::make_unique<format::DimensionT>());
    dimension->name = dim.getName().str();
    dimension->min = dim.getMin();
    dimension->max = dim.getMax();
    dimension->step = dim.getStep();
  }

  for (auto [name, argument] : collectStates(model))
    if (failed(encodeTensor(argument.getOwner()->getParentOp(), "state",
                            name.getValue(), argument.getType(),
                            /*isUnsigned=*/false, header.states)))
      return failure();

  for (auto function : model.getOps<func::FuncOp>()) {
    if (!function.isPublic())
      continue;
    auto &entry = header.entry_points.emplace_back(
        std::make_unique<format::EntryPointT>());
    entry->name = function.getName();
    if (failed(encodeTensors(function, "input", function.getArgumentTypes(),
                             function.getAllArgAttrs(), entry->inputs)) ||
        failed(encodeTensors(function, "output", function.getResultTypes(),
                             function.getAllResultAttrs(), entry->outputs)) ||
        failed(requireKnownDims(function, dims)))
      return failure();
  }
  if (header.entry_points.empty())
    return model.emitError("the model has no public function to compile");
  return success();
}

} // namespace mlir::pumice
