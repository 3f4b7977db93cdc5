#include "Signature.h"

#include "pumice/Dialect/Kernel/IR/KernelOps.h"
#include "pumice/Dialect/Pumice/IR/PumiceOps.h"
#include "pumice/Dialect/Pumice/IR/Sizes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/StringSet.h"

namespace mlir::pumice {

/// Encodes a function's inputs or outputs, as `role` says. `attrs` has a
/// dictionary for each, or is null.
static LogicalResult
encodeTensors(func::FuncOp function, StringRef role, TypeRange types,
              ArrayAttr attrs,
              std::vector<std::unique_ptr<format::TensorT>> &tensors) {
  llvm::StringSet<> names;
  for (auto [index, type] : llvm::enumerate(types)) {
    auto fields = attrs ? cast<DictionaryAttr>(attrs[index])
                        : DictionaryAttr::get(function.getContext());
    auto &tensor = tensors.emplace_back(std::make_unique<format::TensorT>());
    auto name = fields.getAs<StringAttr>(PumiceDialect::kNameAttr);
    tensor->name = name ? name.str() : (role + Twine(index)).str();
    if (!names.insert(tensor->name).second)
      return function.emitError("two ")
             << role << "s are named '" << tensor->name << "'";

    std::optional<format::ElementType> element;
    if (auto ranked = dyn_cast<RankedTensorType>(type))
      element =
          encodeElementType(ranked.getElementType(),
                            fields.contains(PumiceDialect::kUnsignedAttr));
    if (!element)
      return function.emitError() << role << " '" << tensor->name
                                  << "' has the unsupported type " << type;
    tensor->element_type = *element;
    for (AffineExpr size : getShape(type))
      tensor->shape.push_back(encodeSize(size));
  }
  return success();
}

/// The runtime learns a dimension's value from the shapes of the inputs alone.
static LogicalResult requireKnownDims(func::FuncOp function, const Dims &dims) {
  DenseSet<AffineExpr> inputAxes, used;
  auto use = [&](ArrayRef<AffineExpr> sizes) { used.insert_range(sizes); };
  for (Type type : function.getArgumentTypes()) {
    inputAxes.insert_range(getShape(type));
    use(getShape(type));
  }
  for (auto dispatch : function.getOps<kernel::DispatchOp>()) {
    use(dispatch.getGrid().getSizes());
    for (Type type : dispatch.getResultTypes())
      use(getShape(type));
  }

  for (auto [position, dim] : llvm::enumerate(dims.getAll())) {
    auto usesDim = [&](AffineExpr size) {
      return size.isFunctionOfSymbol(position);
    };
    if (!inputAxes.contains(getAffineSymbolExpr(position, dim.getContext())) &&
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
