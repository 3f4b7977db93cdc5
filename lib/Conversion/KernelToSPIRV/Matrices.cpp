#include "ShaderBuilder.h"

namespace mlir::pumice {

using Layout = spirv::CooperativeMatrixLayoutKHR;
using spirv::MemoryAccess;
using spirv::MemoryAccessAttr;

Value ShaderBuilder::translate(kernel::MatrixSplatOp op) {
  auto type = cast<spirv::CooperativeMatrixType>(convert(op.getType()));
  Type element = type.getElementType();
  double value = op.getValue().convertToDouble();
  TypedAttr scalar =
      element.isInteger()
          ? TypedAttr(b.getIntegerAttr(element, static_cast<int64_t>(value)))
          : b.getFloatAttr(element, value);
  return spirv::CompositeConstructOp::create(
      b, type, spirv::ConstantOp::create(b, element, scalar).getResult());
}

Value ShaderBuilder::translate(kernel::MatrixLoadOp op) {
  Layout layout = op.getColumnMajor() ? Layout::ColumnMajor : Layout::RowMajor;
  Value stride = constant(op.getStride());
  if (isa<kernel::SharedType>(op.getSource().getType()))
    return spirv::KHRCooperativeMatrixLoadOp::create(
        b, convert(op.getType()),
        getSharedAddress(op.getSource(), op.getIndex()), layout, stride,
        b.getAttr<MemoryAccessAttr>(MemoryAccess::NonPrivatePointer),
        /*alignment=*/nullptr);
  capabilities.insert(spirv::Capability::StorageBuffer16BitAccess);
  return spirv::KHRCooperativeMatrixLoadOp::create(
      b, convert(op.getType()),
      getAddress(op.getSource(), get(op.getIndex()), 0,
                 op.getType().getElementType()),
      layout, stride, b.getAttr<MemoryAccessAttr>(MemoryAccess::Aligned),
      b.getI32IntegerAttr(kChunkBytes));
}

void ShaderBuilder::translate(kernel::MatrixStoreOp op) {
  spirv::KHRCooperativeMatrixStoreOp::create(
      b, getSharedAddress(op.getShared(), op.getIndex()), get(op.getValue()),
      Layout::RowMajor, constant(op.getStride()),
      b.getAttr<MemoryAccessAttr>(MemoryAccess::NonPrivatePointer),
      /*alignment=*/nullptr);
}

/// The elements of `matrix` that fill one word.
static Type getWordType(Type matrix) {
  Type element = cast<spirv::CooperativeMatrixType>(matrix).getElementType();
  int64_t count = 4 / getElementBytes(element);
  return count == 1 ? element : VectorType::get(count, element);
}

Value ShaderBuilder::translate(kernel::MatrixFromWordsOp op) {
  Type type = getWordType(convert(op.getType()));
  auto several = dyn_cast<VectorType>(type);
  Value matrix = spirv::UndefOp::create(b, convert(op.getType()));
  int32_t position = 0;
  for (Value word : op.getWords()) {
    // Split the word by shifts: going through a vector of bytes makes a product
    // spill registers on an H100, and a tenth slower.
    if (several && several.getElementTypeBitWidth() == 8) {
      for (int64_t shift = 0; shift < 32; shift += 8) {
        Value low =
            spirv::ShiftRightLogicalOp::create(b, get(word), constant(shift));
        Value byte =
            spirv::SConvertOp::create(b, several.getElementType(), low);
        matrix = spirv::CompositeInsertOp::create(b, byte, matrix, position++);
      }
      continue;
    }
    Value elements = type == word.getType()
                         ? get(word)
                         : spirv::BitcastOp::create(b, type, get(word));
    for (int32_t i = 0; i < (several ? several.getNumElements() : 1); ++i)
      matrix = spirv::CompositeInsertOp::create(
          b, several ? extract(elements, i) : elements, matrix, position++);
  }
  return matrix;
}

SmallVector<Value> ShaderBuilder::translate(kernel::MatrixToWordsOp op) {
  Type type = getWordType(get(op.getMatrix()).getType());
  auto several = dyn_cast<VectorType>(type);
  int32_t position = 0;
  return llvm::map_to_vector(op.getResultTypes(), [&](Type word) -> Value {
    SmallVector<Value> elements(several ? several.getNumElements() : 1);
    for (Value &element : elements)
      element = extract(get(op.getMatrix()), position++);
    Value joined = several
                       ? spirv::CompositeConstructOp::create(b, type, elements)
                       : elements.front();
    return type == word ? joined : spirv::BitcastOp::create(b, word, joined);
  });
}

Value ShaderBuilder::translate(kernel::MatrixCombineOp op) {
  // It takes a large bias off codes, which must happen before anything else.
  if (op.getKind() == kernel::Combiner::Subtract)
    return createExact<spirv::FSubOp>(get(op.getLhs()), get(op.getRhs()));
  return spirv::FMulOp::create(b, get(op.getLhs()), get(op.getRhs()));
}

Value ShaderBuilder::translate(kernel::MultiplyAddOp op) {
  auto product = spirv::KHRCooperativeMatrixMulAddOp::create(
      b, get(op.getLhs()), get(op.getRhs()), get(op.getSum()));
  using enum spirv::CooperativeMatrixOperandsKHR;
  if (op.getType().getElementType().isInteger())
    product.setMatrixOperands(ASigned | BSigned | CSigned | ResultSigned);
  return product;
}

} // namespace mlir::pumice
