// Under the Vulkan memory model, a barrier orders only the accesses that are
// marked non-private, and only if it makes them available and visible.

#include "ShaderBuilder.h"

namespace mlir::pumice {

using spirv::Capability;
using spirv::MemoryAccess;
using spirv::MemoryAccessAttr;

Value ShaderBuilder::getAddress(Value buffer, Value index, int64_t offset,
                                Type pointee) {
  int64_t bytes = getElementBytes(
      cast<kernel::BufferType>(buffer.getType()).getElementType());
  Value wide = spirv::SConvertOp::create(b, b.getI64Type(), get(index));
  Value address = spirv::IAddOp::create(
      b, get(buffer), spirv::IMulOp::create(b, wide, constant(bytes, 64)));
  if (offset != 0)
    address = spirv::IAddOp::create(b, address, constant(offset * bytes, 64));
  return spirv::ConvertUToPtrOp::create(
      b,
      spirv::PointerType::get(pointee,
                              spirv::StorageClass::PhysicalStorageBuffer),
      address);
}

Type ShaderBuilder::getAccessType(Type words, int64_t bytes) {
  if (bytes >= 4)
    return words;
  capabilities.insert(bytes == 1 ? Capability::StorageBuffer8BitAccess
                                 : Capability::StorageBuffer16BitAccess);
  return b.getIntegerType(8 * bytes);
}

Value ShaderBuilder::translate(kernel::LoadOp op) {
  int64_t bytes = op.getBytesAttr().getInt();
  Type type = getAccessType(op.getType(), bytes);
  Value loaded =
      spirv::LoadOp::create(b,
                            getAddress(op.getBuffer(), op.getIndex(),
                                       op.getOffsetAttr().getInt(), type),
                            b.getAttr<MemoryAccessAttr>(MemoryAccess::Aligned),
                            b.getI32IntegerAttr(static_cast<int32_t>(bytes)));
  return type == op.getType()
             ? loaded
             : spirv::UConvertOp::create(b, op.getType(), loaded);
}

void ShaderBuilder::translate(kernel::StoreOp op) {
  int64_t bytes = op.getBytesAttr().getInt();
  Value value = get(op.getValue());
  Type type = getAccessType(value.getType(), bytes);
  if (type != value.getType())
    value = spirv::UConvertOp::create(b, type, value);
  spirv::StoreOp::create(b,
                         getAddress(op.getBuffer(), op.getIndex(),
                                    op.getOffsetAttr().getInt(), type),
                         value,
                         b.getAttr<MemoryAccessAttr>(MemoryAccess::Aligned),
                         b.getI32IntegerAttr(static_cast<int32_t>(bytes)));
}

Value ShaderBuilder::translate(kernel::AllocOp op) {
  kernel::SharedType type = op.getType();
  return addGlobal(
      "shared" + std::to_string(globals.size()),
      spirv::ArrayType::get(convert(type.getElementType()), type.getSize()),
      spirv::StorageClass::Workgroup);
}

Value ShaderBuilder::getSharedAddress(Value shared, Value index, Value word) {
  SmallVector<Value> path = {get(index)};
  if (word)
    path.push_back(get(word));
  return spirv::AccessChainOp::create(b, get(shared), path);
}

Value ShaderBuilder::translate(kernel::ReadOp op) {
  return spirv::LoadOp::create(
      b, getSharedAddress(op.getShared(), op.getIndex(), op.getWord()),
      b.getAttr<MemoryAccessAttr>(MemoryAccess::NonPrivatePointer));
}

void ShaderBuilder::translate(kernel::WriteOp op) {
  spirv::StoreOp::create(
      b, getSharedAddress(op.getShared(), op.getIndex(), op.getWord()),
      get(op.getValue()),
      b.getAttr<MemoryAccessAttr>(MemoryAccess::NonPrivatePointer),
      /*alignment=*/nullptr);
}

void ShaderBuilder::translate(kernel::BarrierOp op) {
  using enum spirv::MemorySemantics;
  auto scope = op.getScope() == kernel::Scope::Subgroup
                   ? spirv::Scope::Subgroup
                   : spirv::Scope::Workgroup;
  spirv::ControlBarrierOp::create(b, scope, scope,
                                  AcquireRelease | WorkgroupMemory |
                                      MakeAvailable | MakeVisible);
}

Value ShaderBuilder::translate(kernel::IdOp op) {
  auto load = [&](StringRef builtIn, Type type) -> Value {
    return spirv::LoadOp::create(
        b, addGlobal(builtIn, type, spirv::StorageClass::Input, builtIn));
  };
  Type word = b.getI32Type(), triple = VectorType::get(3, word);
  kernel::Id kind = op.getKind();
  if (kind == kernel::Id::Invocation)
    return extract(load("LocalInvocationId", triple), 0);
  if (kind == kernel::Id::WorkgroupX || kind == kernel::Id::WorkgroupY)
    return extract(load("WorkgroupId", triple), kind == kernel::Id::WorkgroupY);
  capabilities.insert(Capability::GroupNonUniform);
  return load(kind == kernel::Id::Subgroup ? "SubgroupId"
                                           : "SubgroupLocalInvocationId",
              word);
}

Value ShaderBuilder::translate(kernel::ShuffleXorOp op) {
  capabilities.insert(Capability::GroupNonUniformShuffle);
  return spirv::GroupNonUniformShuffleXorOp::create(
      b, spirv::Scope::Subgroup, get(op.getValue()), constant(op.getMask()));
}

} // namespace mlir::pumice
