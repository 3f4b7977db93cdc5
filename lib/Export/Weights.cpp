#include "Weights.h"

#include "pumice/Dialect/Pumice/IR/Sizes.h"
#include "pumice/Support/Rounding.h"

namespace mlir::pumice {

using ::pumice::ErrorCode;
using ::pumice::Result;

Result<Safetensors::Tensor> WeightTable::findInFile(StringRef name,
                                                    ShapedType type) {
  if (!file) {
    PUMICE_ASSIGN(file, Safetensors::open(path));
  }
  PUMICE_ASSIGN(Safetensors::Tensor stored, file->lookup(name));

  Type element = type.getElementType();
  format::ElementType declared = *encodeElementType(element);
  if (stored.type != declared && !isNarrowing(stored.type, declared) &&
      stored.type != encodeElementType(element, /*isUnsigned=*/true))
    return ::pumice::fail(ErrorCode::InvalidArgument, "expected elements of ",
                          ::pumice::elementTypeName(declared), ", found ",
                          ::pumice::elementTypeName(stored.type));
  if (ArrayRef(stored.shape) != type.getShape())
    return ::pumice::fail(ErrorCode::InvalidArgument, "expected the shape ",
                          toString(getShape(type)), ", found ",
                          toString(getShape(stored.shape, type.getContext())));
  return stored;
}

FailureOr<uint32_t> WeightTable::add(WeightOp weight) {
  auto type = cast<ShapedType>(weight.getType());
  auto [index, isNew] = indices.try_emplace(
      {weight->getPropertiesAsAttribute(), type}, entries.size());
  if (!isNew)
    return index->second;

  if (std::optional<StringRef> name = weight.getFile()) {
    if (!::pumice::isPlainFileName(*name))
      return weight.emitOpError()
             << "expected the name of a file, without a folder, found "
             << weight.getFileAttr();
    entries.push_back({weight.getName().str(),
                       type,
                       weight.getLoc(),
                       {},
                       {},
                       name->str(),
                       weight.getOffset().value_or(0)});
    return index->second;
  }
  Result<Safetensors::Tensor> stored = findInFile(weight.getName(), type);
  if (!stored)
    return emitError(weight.getLoc(), "cannot read weight '")
           << weight.getName() << "' from " << path << ": "
           << stored.error().message;
  entries.push_back(
      {weight.getName().str(), type, weight.getLoc(), {}, std::move(*stored)});
  return index->second;
}

FailureOr<uint32_t> WeightTable::add(arith::ConstantOp constant) {
  auto elements = dyn_cast<DenseElementsAttr>(constant.getValue());
  if (!elements || !encodeElementType(elements.getElementType()))
    return constant.emitOpError(
        "must hold `dense` elements of a type that the pumice dialect allows");
  auto [index, isNew] =
      indices.try_emplace({elements, elements.getType()}, entries.size());
  if (isNew)
    entries.push_back({"constant." + std::to_string(entries.size()),
                       elements.getType(),
                       constant.getLoc(),
                       elements,
                       {}});
  return index->second;
}

std::vector<std::unique_ptr<format::WeightT>> WeightTable::describe() const {
  std::vector<std::unique_ptr<format::WeightT>> weights;
  for (const Entry &entry : entries) {
    auto &weight = weights.emplace_back(std::make_unique<format::WeightT>());
    weight->name = entry.name;
    weight->file = entry.file;
    weight->offset = entry.offset;
    weight->bytes = entry.type.getNumElements() *
                    getElementBytes(entry.type.getElementType());
  }
  return weights;
}

Result<> WeightTable::produce(size_t index,
                              const ::pumice::WeightSink &sink) const {
  const Entry &entry = entries[index];
  if (entry.elements)
    return encodeElements(entry.elements, sink);

  format::ElementType declared =
      *encodeElementType(entry.type.getElementType());
  if (!isNarrowing(entry.stored.type, declared))
    return file->read(entry.stored, sink);
  return file->read(entry.stored, [&](::pumice::Bytes piece) -> Result<> {
    auto rounded = narrow(piece, entry.stored.type, declared);
    if (!rounded)
      return ::pumice::fail(ErrorCode::InvalidArgument, "weight '", entry.name,
                            "': ", rounded.error().message,
                            "; exempt the nodes that use it with --keep-f32");
    return sink(*rounded);
  });
}

} // namespace mlir::pumice
