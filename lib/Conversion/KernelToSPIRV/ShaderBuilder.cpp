#include "ShaderBuilder.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::pumice {

using spirv::Capability;

ShaderBuilder::ShaderBuilder(kernel::FuncOp source, const Target &target)
    : source(source), target(target), b(source.getLoc(), source) {
  capabilities.insert_range(
      std::array{Capability::Shader, Capability::Int64,
                 Capability::PhysicalStorageBufferAddresses,
                 Capability::VulkanMemoryModel});
}

spirv::ModuleOp ShaderBuilder::build() {
  auto module = spirv::ModuleOp::create(
      b, spirv::AddressingModel::PhysicalStorageBuffer64,
      spirv::MemoryModel::Vulkan, std::nullopt, source.getSymName());
  module->setAttr(kernel::LaunchAttr::kName, source.getLaunch());
  b.setInsertionPointToEnd(module.getBody());
  function = spirv::FuncOp::create(b, "main", b.getFunctionType({}, {}));
  b.setInsertionPointToEnd(function.addEntryBlock());
  loadArguments();
  translateBlock(*source.getBody());
  spirv::ReturnOp::create(b);

  b.setInsertionPointAfter(function);
  SmallVector<Attribute> interface;
  for (auto [name, global] : globals)
    interface.push_back(FlatSymbolRefAttr::get(name));
  spirv::EntryPointOp::create(b, spirv::ExecutionModel::GLCompute, function,
                              interface);
  auto invocations = static_cast<int32_t>(source.getLaunch().getInvocations());
  spirv::ExecutionModeOp::create(b, function, spirv::ExecutionMode::LocalSize,
                                 ArrayRef{invocations, 1, 1});
  if (target.has(Feature::FloatControls)) {
    capabilities.insert(Capability::SignedZeroInfNanPreserve);
    spirv::ExecutionModeOp::create(
        b, function, spirv::ExecutionMode::SignedZeroInfNanPreserve,
        ArrayRef<int32_t>{32});
  }

  SmallVector<spirv::Extension> extensions;
  if (capabilities.contains(Capability::CooperativeMatrixKHR))
    extensions.push_back(spirv::Extension::SPV_KHR_cooperative_matrix);
  if (capabilities.contains(Capability::BFloat16TypeKHR))
    extensions.push_back(spirv::Extension::SPV_KHR_bfloat16);
  module.setVceTripleAttr(spirv::VerCapExtAttr::get(
      spirv::Version::V_1_6, capabilities.getArrayRef(), extensions,
      b.getContext()));
  return module;
}

void ShaderBuilder::loadArguments() {
  Block *body = source.getBody();
  if (body->args_empty())
    return;
  SmallVector<Type> addresses(body->getNumArguments(), b.getI64Type());
  auto offsets =
      llvm::map_to_vector(llvm::seq(body->getNumArguments()),
                          [](unsigned i) { return kAddressBytes * i; });
  spirv::StructType::StructDecorationInfo block(spirv::Decoration::Block,
                                                b.getUnitAttr());
  Value arguments = addGlobal(
      "arguments", spirv::StructType::get(addresses, offsets, {}, block),
      spirv::StorageClass::PushConstant);
  for (BlockArgument buffer : body->getArguments()) {
    Value field = spirv::AccessChainOp::create(b, arguments,
                                               constant(buffer.getArgNumber()));
    values.map(buffer, spirv::LoadOp::create(b, field).getResult());
  }
}

Value ShaderBuilder::addGlobal(StringRef name, Type type,
                               spirv::StorageClass storage, StringRef builtIn) {
  spirv::GlobalVariableOp &global = globals[b.getStringAttr(name)];
  if (!global) {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPoint(function);
    global = spirv::GlobalVariableOp::create(
        b, TypeAttr::get(spirv::PointerType::get(type, storage)),
        b.getStringAttr(name));
    if (!builtIn.empty())
      global->setAttr("built_in", b.getStringAttr(builtIn));
  }
  return spirv::AddressOfOp::create(b, global);
}

Value ShaderBuilder::constant(int64_t value, unsigned bits) {
  Type type = b.getIntegerType(bits);
  return spirv::ConstantOp::create(b, type, b.getIntegerAttr(type, value));
}

Value ShaderBuilder::extract(Value composite, int32_t index) {
  return spirv::CompositeExtractOp::create(b, composite, index);
}

Type ShaderBuilder::convert(Type type) {
  if (type.isF64())
    capabilities.insert(Capability::Float64);
  auto matrix = dyn_cast<kernel::MatrixType>(type);
  if (!matrix)
    return type;
  Type element = matrix.getElementType();
  capabilities.insert(Capability::CooperativeMatrixKHR);
  if (element.isF16())
    capabilities.insert(Capability::Float16);
  if (element.isInteger(8))
    capabilities.insert(Capability::Int8);
  // Devices list signed and unsigned matrices separately, and a signless type
  // would be taken as unsigned.
  if (element.isInteger())
    element =
        b.getIntegerType(element.getIntOrFloatBitWidth(), /*isSigned=*/true);
  if (element.isBF16())
    capabilities.insert_range(std::array{
        Capability::BFloat16TypeKHR, Capability::BFloat16CooperativeMatrixKHR});
  using Use = spirv::CooperativeMatrixUseKHR;
  Use use = matrix.getRole() == kernel::Role::Lhs   ? Use::MatrixA
            : matrix.getRole() == kernel::Role::Rhs ? Use::MatrixB
                                                    : Use::MatrixAcc;
  return spirv::CooperativeMatrixType::get(element, matrix.getRows(),
                                           matrix.getColumns(),
                                           spirv::Scope::Subgroup, use);
}

void ShaderBuilder::translateBlock(Block &block) {
  for (Operation &op : block)
    if (!isa<scf::YieldOp>(op))
      translateOp(&op);
}

void ShaderBuilder::translateOp(Operation *op) {
  using namespace kernel;
  // Drivers cancel a conversion to float against one back, and the rounding
  // goes with them.
  if (isa<arith::FPToSIOp, arith::FPToUIOp>(op) &&
      op->getOperand(0).getType().isF32() &&
      isa_and_present<arith::SIToFPOp, arith::UIToFPOp>(
          op->getOperand(0).getDefiningOp())) {
    Value word =
        spirv::BitcastOp::create(b, b.getI32Type(), get(op->getOperand(0)));
    Value hidden = spirv::BitcastOp::create(b, b.getF32Type(), hide(word));
    return b.clone(*op, values)->setOperand(0, hidden);
  }
  for (Type type : op->getResultTypes())
    convert(type);
  TypeSwitch<Operation *>(op)
      .Case<scf::ForOp, scf::IfOp, TrackMinOp, StoreOp, WriteOp, BarrierOp,
            MatrixStoreOp>([&](auto known) { translate(known); })
      .Case<LoadOp, AllocOp, ReadOp, IdOp, ShuffleXorOp, DotAddOp,
            kernel::ToWordsOp, kernel::FromWordsOp, MatrixSplatOp, MatrixLoadOp,
            MatrixFromWordsOp, MatrixToWordsOp, MatrixCombineOp, MultiplyAddOp,
            TrackedMinOp>([&](auto known) {
        values.map(op->getResults(), SmallVector<Value>{translate(known)});
      })
      // Upstream has no pattern for this one.
      .Case([&](math::Exp2Op power) {
        values.map(
            power.getResult(),
            spirv::GLExp2Op::create(b, get(power.getOperand())).getResult());
      })
      .Default([&](Operation *other) { b.clone(*other, values); });
}

} // namespace mlir::pumice
