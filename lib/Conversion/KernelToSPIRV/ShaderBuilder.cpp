#include "ShaderBuilder.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::pumice {

using spirv::Capability;

static bool computesInF64(kernel::FuncOp kernel) {
  auto visit = [](Operation *op) {
    return llvm::any_of(op->getResultTypes(), llvm::IsaPred<Float64Type>)
               ? WalkResult::interrupt()
               : WalkResult::advance();
  };
  return kernel.walk(visit).wasInterrupted();
}

ShaderBuilder::ShaderBuilder(kernel::FuncOp source, const Target &target)
    : source(source), target(target),
      hasInt64(target.has(Feature::Int64) || computesInF64(source)),
      b(source.getLoc(), source) {
  capabilities.insert(Capability::Shader);
  if (hasInt64)
    capabilities.insert(Capability::Int64);
  capabilities.insert_range(
      std::array{Capability::PhysicalStorageBufferAddresses,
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
  declareModes();

  SmallVector<spirv::Extension> extensions;
  if (capabilities.contains(Capability::CooperativeMatrixKHR))
    extensions.push_back(spirv::Extension::SPV_KHR_cooperative_matrix);
  if (capabilities.contains(Capability::BFloat16TypeKHR))
    extensions.push_back(spirv::Extension::SPV_KHR_bfloat16);
  if (capabilities.contains(Capability::DotProduct))
    extensions.push_back(spirv::Extension::SPV_KHR_integer_dot_product);
  // Vulkan 1.2 takes no later version, and in this one a subgroup size that
  // cannot be pinned does not vary.
  module.setVceTripleAttr(spirv::VerCapExtAttr::get(
      spirv::Version::V_1_5, capabilities.getArrayRef(), extensions,
      b.getContext()));
  return module;
}

void ShaderBuilder::declareModes() {
  using Mode = spirv::ExecutionMode;
  auto declare = [&](Mode mode, ArrayRef<int32_t> operands) {
    spirv::ExecutionModeOp::create(b, function, mode, operands);
  };
  declare(Mode::LocalSize,
          {static_cast<int32_t>(source.getLaunch().getInvocations()), 1, 1});
  if (target.has(Feature::FloatControls)) {
    capabilities.insert(Capability::SignedZeroInfNanPreserve);
    declare(Mode::SignedZeroInfNanPreserve, 32);
  }
  // Left to itself, a driver may truncate to f16, and Mesa's for AMD does.
  if (capabilities.contains(Capability::Float16)) {
    capabilities.insert(Capability::RoundingModeRTE);
    declare(Mode::RoundingModeRTE, 16);
  }
}

void ShaderBuilder::loadArguments() {
  Block *body = source.getBody();
  if (body->args_empty())
    return;
  auto addresses = llvm::map_to_vector(body->getArguments(), [&](Value buffer) {
    return getAddressType(buffer);
  });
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
  if (type.isInteger(64) && !hasInt64)
    return VectorType::get(2, b.getI32Type());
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

Value ShaderBuilder::translateExact(Operation *op) {
  Value lhs = get(op->getOperand(0)), rhs = get(op->getOperand(1));
  return isa<arith::AddFOp>(op)   ? createExact<spirv::FAddOp>(lhs, rhs)
         : isa<arith::SubFOp>(op) ? createExact<spirv::FSubOp>(lhs, rhs)
                                  : createExact<spirv::FMulOp>(lhs, rhs);
}

static bool isWideArithmetic(Operation *op) {
  auto isWide = [](Type type) { return type.isInteger(64); };
  return isa<arith::ArithDialect, math::MathDialect>(op->getDialect()) &&
         (llvm::any_of(op->getOperandTypes(), isWide) ||
          llvm::any_of(op->getResultTypes(), isWide));
}

void ShaderBuilder::translateOp(Operation *op) {
  using namespace kernel;
  if (!hasInt64 && isWideArithmetic(op))
    return values.map(op->getResult(0), translateWide(op));
  if (isa<arith::AddFOp, arith::SubFOp, arith::MulFOp>(op) &&
      op->hasAttr(kExactAttr))
    return values.map(op->getResult(0), translateExact(op));
  auto cloneHiding = [&](unsigned operand) {
    Value word = spirv::BitcastOp::create(b, b.getI32Type(),
                                          get(op->getOperand(operand)));
    Value hidden = spirv::BitcastOp::create(b, b.getF32Type(), hide(word));
    b.clone(*op, values)->setOperand(operand, hidden);
  };
  // Unless told to keep NaNs, drivers take any product with zero for zero.
  if (isa<arith::MulFOp>(op) && !target.has(Feature::FloatControls))
    for (OpOperand &factor : op->getOpOperands())
      if (factor.get().getType().isF32() &&
          matchPattern(factor.get(), m_AnyZeroFloat()))
        return cloneHiding(factor.getOperandNumber());
  // Drivers cancel a conversion to float against one back, and the rounding
  // goes with them.
  if (isa<arith::FPToSIOp, arith::FPToUIOp>(op) &&
      op->getOperand(0).getType().isF32() &&
      isa_and_present<arith::SIToFPOp, arith::UIToFPOp>(
          op->getOperand(0).getDefiningOp()))
    return cloneHiding(0);
  for (Type type : op->getResultTypes())
    convert(type);
  TypeSwitch<Operation *>(op)
      .Case<scf::ForOp, scf::IfOp, WatchOp, StoreOp, WriteOp, BarrierOp,
            MatrixStoreOp>([&](auto known) { translate(known); })
      .Case<LoadOp, AllocOp, ReadOp, IdOp, ShuffleXorOp, DotAddOp, HalvesAddOp,
            kernel::ToWordsOp, kernel::FromWordsOp, MatrixSplatOp, MatrixLoadOp,
            MatrixFromWordsOp, MatrixToWordsOp, MatrixCombineOp, MultiplyAddOp,
            OverflowedOp>([&](auto known) {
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
