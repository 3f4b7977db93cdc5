#include "ShaderBuilder.h"

namespace mlir::pumice {

using Layout = spirv::CooperativeMatrixLayoutKHR;
using spirv::MemoryAccess;
using spirv::MemoryAccessAttr;

Value ShaderBuilder::translate(kernel::MatrixSplatOp op) {
  Type element = op.getType().getElementType();
  Value scalar = spirv::ConstantOp::create(
      b, element, b.getFloatAttr(element, op.getValue().convertToDouble()));
  return spirv::CompositeConstructOp::create(b, convert(op.getType()), scalar);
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
      getAddress(op.getSource(), op.getIndex(), 0,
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

Value ShaderBuilder::translate(kernel::MatrixFromWordsOp op) {
  Type pairType = VectorType::get(2, op.getType().getElementType());
  Value matrix = spirv::UndefOp::create(b, convert(op.getType()));
  int32_t position = 0;
  for (Value word : op.getWords()) {
    Value pair = spirv::BitcastOp::create(b, pairType, get(word));
    for (int32_t half : {0, 1})
      matrix = spirv::CompositeInsertOp::create(b, extract(pair, half), matrix,
                                                position++);
  }
  return matrix;
}

SmallVector<Value> ShaderBuilder::translate(kernel::MatrixToWordsOp op) {
  Type pairType = VectorType::get(2, op.getMatrix().getType().getElementType());
  Value matrix = get(op.getMatrix());
  return llvm::map_to_vector(
      llvm::seq(static_cast<int32_t>(op.getNumResults())),
      [&](int32_t i) -> Value {
        Value pair = spirv::CompositeConstructOp::create(
            b, pairType,
            ValueRange{extract(matrix, 2 * i), extract(matrix, 2 * i + 1)});
        return spirv::BitcastOp::create(b, b.getI32Type(), pair);
      });
}

Value ShaderBuilder::translate(kernel::MatrixCombineOp op) {
  if (op.getKind() == kernel::Combiner::Subtract)
    return spirv::FSubOp::create(b, get(op.getLhs()), get(op.getRhs()));
  return spirv::FMulOp::create(b, get(op.getLhs()), get(op.getRhs()));
}

Value ShaderBuilder::translate(kernel::MultiplyAddOp op) {
  return spirv::KHRCooperativeMatrixMulAddOp::create(
      b, get(op.getLhs()), get(op.getRhs()), get(op.getSum()));
}

} // namespace mlir::pumice
