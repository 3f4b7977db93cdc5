// Under the Vulkan memory model, a barrier orders only the accesses that are
// marked non-private, and only if it makes them available and visible.

#include "ShaderBuilder.h"

namespace mlir::pumice {

using spirv::Capability;
using spirv::MemoryAccess;
using spirv::MemoryAccessAttr;

static int64_t getBufferElementBytes(Value buffer) {
  return getElementBytes(
      cast<kernel::BufferType>(buffer.getType()).getElementType());
}

static Type pointTo(Type pointee) {
  return spirv::PointerType::get(pointee,
                                 spirv::StorageClass::PhysicalStorageBuffer);
}

static int64_t countBytes(Type item) {
  auto vector = dyn_cast<VectorType>(item);
  return vector ? 4 * vector.getNumElements() : getElementBytes(item);
}

static Type pointToArrayOf(Type item) {
  spirv::StructType::StructDecorationInfo block(
      spirv::Decoration::Block, UnitAttr::get(item.getContext()));
  Type items = spirv::RuntimeArrayType::get(item, countBytes(item));
  return pointTo(spirv::StructType::get(items, {0}, {}, block));
}

/// Without int64, a buffer is an array, so that the driver does the arithmetic
/// of addresses. Its items are what every access takes, or else single words:
/// SwiftShader cannot cast a pointer to another type.
static Type getItemType(Value buffer) {
  SetVector<Type> types;
  for (Operation *user : buffer.getUsers())
    types.insert(isa<kernel::StoreOp>(user) ? user->getOperand(0).getType()
                                            : user->getResult(0).getType());
  return types.size() == 1 && isa<VectorType>(types.front())
             ? types.front()
             : IntegerType::get(buffer.getContext(), 32);
}

Type ShaderBuilder::getAddressType(Value buffer) {
  return hasInt64 ? b.getI64Type() : pointToArrayOf(getItemType(buffer));
}

Value ShaderBuilder::getAddress(Value buffer, Value index, int64_t offset,
                                Type pointee) {
  if (!hasInt64)
    return getAddressInArray(
        buffer, spirv::IAddOp::create(b, index, constant(offset)), pointee);
  int64_t bytes = getBufferElementBytes(buffer);
  Value wide = spirv::SConvertOp::create(b, b.getI64Type(), index);
  Value address = spirv::IAddOp::create(
      b, get(buffer), spirv::IMulOp::create(b, wide, constant(bytes, 64)));
  if (offset != 0)
    address = spirv::IAddOp::create(b, address, constant(offset * bytes, 64));
  return spirv::ConvertUToPtrOp::create(b, pointTo(pointee), address);
}

/// Every access is aligned to its size, so it starts on an item.
Value ShaderBuilder::getAddressInArray(Value buffer, Value position,
                                       Type pointee, int64_t further) {
  int64_t itemBytes = countBytes(pointee),
          bytes = getBufferElementBytes(buffer);
  Value item =
      itemBytes < bytes
          ? Value(
                spirv::IMulOp::create(b, position, constant(bytes / itemBytes)))
          : spirv::ShiftRightLogicalOp::create(
                b, position, constant(llvm::Log2_64(itemBytes / bytes)));
  if (further != 0)
    item = spirv::IAddOp::create(b, item, constant(further));
  Value array = get(buffer);
  if (Type wanted = pointToArrayOf(pointee); array.getType() != wanted)
    array = spirv::BitcastOp::create(b, wanted, array);
  return spirv::AccessChainOp::create(b, array, ValueRange{constant(0), item});
}

/// The address of a `type`, or one for each of its words if it must be split.
SmallVector<Value> ShaderBuilder::getAddresses(Value buffer, Value index,
                                               int64_t offset, Type type) {
  auto vector = dyn_cast<VectorType>(type);
  if (hasInt64 || !vector || get(buffer).getType() == pointToArrayOf(type))
    return {getAddress(buffer, get(index), offset, type)};
  Value position = spirv::IAddOp::create(b, get(index), constant(offset));
  return llvm::map_to_vector(
      llvm::seq(vector.getNumElements()), [&](int64_t word) {
        return getAddressInArray(buffer, position, b.getI32Type(), word);
      });
}

/// Null if the target cannot access so few bytes. That also takes int64, as no
/// other pointer may be cast to one to so narrow a type.
Type ShaderBuilder::getAccessType(Type words, int64_t bytes) {
  if (bytes >= 4)
    return words;
  if (!hasInt64 ||
      !target.has(bytes == 1 ? Feature::Storage8 : Feature::Storage16))
    return nullptr;
  capabilities.insert(bytes == 1 ? Capability::StorageBuffer8BitAccess
                                 : Capability::StorageBuffer16BitAccess);
  return b.getIntegerType(8 * bytes);
}

/// The address of the word that holds an element, and the element's lowest bit.
/// Buffers are padded, so the whole word is always there.
std::pair<Value, Value> ShaderBuilder::locateInWord(Value buffer, Value index,
                                                    int64_t offset) {
  int64_t bytes = getBufferElementBytes(buffer);
  Value position = spirv::IAddOp::create(b, get(index), constant(offset));
  Value within =
      spirv::BitwiseAndOp::create(b, position, constant(4 / bytes - 1));
  Value first = spirv::ISubOp::create(b, position, within);
  return {getAddress(buffer, first, 0, b.getI32Type()),
          spirv::IMulOp::create(b, within, constant(8 * bytes))};
}

Value ShaderBuilder::translate(kernel::LoadOp op) {
  int64_t bytes = op.getBytesAttr().getInt(),
          offset = op.getOffsetAttr().getInt();
  auto load = [&](Value address, int64_t alignment) -> Value {
    return spirv::LoadOp::create(
        b, address, b.getAttr<MemoryAccessAttr>(MemoryAccess::Aligned),
        b.getI32IntegerAttr(static_cast<int32_t>(alignment)));
  };
  Type type = getAccessType(op.getType(), bytes);
  if (!type) {
    auto [address, lowest] =
        locateInWord(op.getBuffer(), op.getIndex(), offset);
    Value word = load(address, 4);
    return spirv::BitFieldUExtractOp::create(b, word, lowest,
                                             constant(8 * bytes));
  }
  SmallVector<Value> parts =
      getAddresses(op.getBuffer(), op.getIndex(), offset, type);
  for (Value &part : parts)
    part = load(part, bytes / std::ssize(parts));
  Value loaded = parts.size() == 1
                     ? parts.front()
                     : spirv::CompositeConstructOp::create(b, type, parts);
  return type == op.getType()
             ? loaded
             : spirv::UConvertOp::create(b, op.getType(), loaded);
}

/// Other invocations may be writing the rest of the word, so this swaps it for
/// an updated copy, and tries again if it has changed since the last try.
void ShaderBuilder::storeInWord(kernel::StoreOp op) {
  auto [address, lowest] =
      locateInWord(op.getBuffer(), op.getIndex(), op.getOffsetAttr().getInt());
  Value bits = constant(8 * op.getBytesAttr().getInt());
  Vector changed(b, constant(1)), guess(b, constant(0));
  repeat({changed, guess}, [&](ArrayRef<Vector> last) -> SmallVector<Vector> {
    Value expected = last[1][0];
    Value updated = spirv::BitFieldInsertOp::create(
        b, expected, get(op.getValue()), lowest, bits);
    auto relaxed = spirv::MemorySemantics::None;
    Vector found(b, spirv::AtomicCompareExchangeOp::create(
                        b, b.getI32Type(), address, spirv::Scope::QueueFamily,
                        relaxed, relaxed, updated, expected)
                        .getResult());
    return {found ^ last[1], found};
  });
}

void ShaderBuilder::translate(kernel::StoreOp op) {
  int64_t bytes = op.getBytesAttr().getInt();
  Value value = get(op.getValue());
  Type type = getAccessType(value.getType(), bytes);
  if (!type)
    return storeInWord(op);
  if (type != value.getType())
    value = spirv::UConvertOp::create(b, type, value);
  SmallVector<Value> addresses = getAddresses(
      op.getBuffer(), op.getIndex(), op.getOffsetAttr().getInt(), type);
  for (auto [i, address] : llvm::enumerate(addresses))
    spirv::StoreOp::create(
        b, address,
        addresses.size() == 1 ? value : extract(value, static_cast<int32_t>(i)),
        b.getAttr<MemoryAccessAttr>(MemoryAccess::Aligned),
        b.getI32IntegerAttr(static_cast<int32_t>(bytes / addresses.size())));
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

Value ShaderBuilder::loadBuiltIn(StringRef name, Type type) {
  return spirv::LoadOp::create(
      b, addGlobal(name, type, spirv::StorageClass::Input, name));
}

Value ShaderBuilder::translate(kernel::IdOp op) {
  Type word = b.getI32Type(), triple = VectorType::get(3, word);
  kernel::Id kind = op.getKind();
  if (kind == kernel::Id::Invocation)
    return extract(loadBuiltIn("LocalInvocationId", triple), 0);
  if (kind == kernel::Id::WorkgroupX || kind == kernel::Id::WorkgroupY)
    return extract(loadBuiltIn("WorkgroupId", triple),
                   kind == kernel::Id::WorkgroupY);
  capabilities.insert(Capability::GroupNonUniform);
  return loadBuiltIn(kind == kernel::Id::Subgroup ? "SubgroupId"
                                                  : "SubgroupLocalInvocationId",
                     word);
}

Value ShaderBuilder::translate(kernel::ShuffleXorOp op) {
  capabilities.insert(Capability::GroupNonUniformShuffle);
  return spirv::GroupNonUniformShuffleXorOp::create(
      b, spirv::Scope::Subgroup, get(op.getValue()), constant(op.getMask()));
}

} // namespace mlir::pumice
