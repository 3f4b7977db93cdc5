#include "Requirements.h"

namespace mlir::pumice {

using spirv::Capability;

/// What every device that the runtime accepts has, and the scope of atomics,
/// which the runtime finds in the kernels themselves.
static constexpr Capability kBaseline[] = {
    Capability::Matrix,
    Capability::Shader,
    Capability::GroupNonUniform,
    Capability::PhysicalStorageBufferAddresses,
    Capability::VulkanMemoryModel,
    Capability::VulkanMemoryModelDeviceScope};

static constexpr std::pair<Capability, Feature> kFeatures[] = {
    {Capability::StorageBuffer8BitAccess, Feature::Storage8},
    {Capability::StorageBuffer16BitAccess, Feature::Storage16},
    {Capability::Float16, Feature::Float16},
    {Capability::RoundingModeRTE, Feature::Float16},
    {Capability::Int64, Feature::Int64},
    {Capability::Int8, Feature::Int8},
    {Capability::DotProduct, Feature::IntegerDotProduct},
    {Capability::DotProductInput4x8BitPacked, Feature::IntegerDotProduct},
    {Capability::Float64, Feature::Float64},
    {Capability::BFloat16TypeKHR, Feature::BFloat16},
    {Capability::BFloat16CooperativeMatrixKHR, Feature::BFloat16},
    {Capability::SignedZeroInfNanPreserve, Feature::FloatControls},
    {Capability::GroupNonUniformShuffle, Feature::SubgroupShuffle},
    {Capability::CooperativeMatrixKHR, Feature::CooperativeMatrix}};

static MatrixShape getMatrixShape(spirv::KHRCooperativeMatrixMulAddOp op) {
  using Flags = spirv::CooperativeMatrixOperandsKHR;
  auto getName = [&](spirv::CooperativeMatrixType type, Flags signedness) {
    bool isSigned = bitEnumContainsAll(
        op.getMatrixOperands().value_or(Flags::None), signedness);
    Type scalar = type.getElementType();
    if (scalar.isInteger())
      scalar =
          IntegerType::get(op.getContext(), scalar.getIntOrFloatBitWidth());
    auto element = encodeElementType(scalar, !isSigned);
    return std::string(element ? ::pumice::elementTypeName(*element) : "?");
  };
  auto lhs = cast<spirv::CooperativeMatrixType>(op.getA().getType());
  auto sum = cast<spirv::CooperativeMatrixType>(op.getC().getType());
  return {sum.getRows(), sum.getColumns(), lhs.getColumns(),
          getName(lhs, Flags::ASigned), getName(sum, Flags::CSigned)};
}

LogicalResult Requirements::addCapability(Location loc, Capability capability) {
  if (llvm::is_contained(kBaseline, capability))
    return success();
  for (auto [candidate, feature] : kFeatures) {
    if (candidate != capability)
      continue;
    if (!allows(target, feature))
      return emitError(loc, "needs the feature ")
             << StringRef(::pumice::featureName(feature))
             << ", which the target lacks";
    features.insert(feature);
    return success();
  }
  return emitError(loc, "needs the SPIR-V capability ")
         << stringifyCapability(capability) << ", which no target offers";
}

LogicalResult Requirements::addMatrix(Location loc, const MatrixShape &shape) {
  if (!llvm::is_contained(target.matrices, shape))
    return emitError(loc, "multiplies ")
           << shape.m << "x" << shape.n << "x" << shape.k << " matrices of "
           << shape.operand << " into " << shape.accumulator
           << ", which the target lacks";
  if (!llvm::is_contained(matrices, shape))
    matrices.push_back(shape);
  return success();
}

LogicalResult Requirements::checkLimit(Location loc, const Twine &key,
                                       int64_t needed, uint64_t limit) const {
  if (std::cmp_greater(needed, limit))
    return emitError(loc, "exceeds the target's ")
           << key << ": needs " << needed << ", but the limit is " << limit;
  return success();
}

LogicalResult Requirements::raise(Location loc, const Twine &key,
                                  uint32_t &highest, int64_t needed,
                                  uint32_t limit) const {
  if (failed(checkLimit(loc, key, needed, limit)))
    return failure();
  highest = std::max<int64_t>(highest, needed);
  return success();
}

LogicalResult Requirements::addKernel(Location loc, spirv::ModuleOp kernel,
                                      kernel::LaunchAttr launch,
                                      int64_t numArguments) {
  // The serializer declares exactly these.
  for (Capability capability : kernel.getVceTripleAttr().getCapabilities())
    if (failed(addCapability(loc, capability)))
      return failure();
  WalkResult walk = kernel.walk([&](spirv::KHRCooperativeMatrixMulAddOp op) {
    return WalkResult(addMatrix(loc, getMatrixShape(op)));
  });
  return walk.wasInterrupted() ? failure()
                               : addLaunch(loc, launch, numArguments);
}

LogicalResult Requirements::addKernel(Location loc, kernel::BinaryOp kernel,
                                      int64_t numArguments) {
  for (int32_t capability : kernel.getCapabilities())
    if (failed(addCapability(loc, static_cast<Capability>(capability))))
      return failure();
  return addLaunch(loc, kernel.getLaunch(), numArguments);
}

LogicalResult Requirements::addLaunch(Location loc, kernel::LaunchAttr launch,
                                      int64_t numArguments) {
  if (int64_t pinned = launch.getSubgroupSize()) {
    if (pinned != target.subgroupSize)
      return emitError(loc, "needs subgroups of ")
             << pinned << ", but the target's subgroup_size is "
             << target.subgroupSize;
    subgroupSize = target.subgroupSize;
  }
  return success(
      succeeded(raise(loc, "max_invocations", invocations,
                      launch.getInvocations(), target.maxInvocations)) &&
      succeeded(raise(loc, "shared_memory_bytes", sharedMemoryBytes,
                      launch.getSharedBytes(), target.sharedMemoryBytes)) &&
      succeeded(raise(loc, "push_constant_bytes", pushConstantBytes,
                      numArguments * kAddressBytes, target.pushConstantBytes)));
}

LogicalResult Requirements::addWorkgroups(Location loc, size_t axis,
                                          int64_t count) {
  return raise(loc, "max_workgroups along " + Twine("XYZ"[axis]),
               workgroups[axis], count, target.maxWorkgroups[axis]);
}

LogicalResult Requirements::addBuffer(Location loc, int64_t bytes) const {
  return checkLimit(loc, "max_allocation_bytes", bytes,
                    target.maxAllocationBytes);
}

std::unique_ptr<format::RequirementsT> Requirements::encode() const {
  auto encoded = std::make_unique<format::RequirementsT>();
  // The runtime finds int64 in the kernels, as older modules never list it.
  for (Feature feature : features)
    if (feature != Feature::Int64)
      encoded->features.emplace_back(::pumice::featureName(feature));
  for (const MatrixShape &shape : matrices) {
    auto &matrix = encoded->matrices.emplace_back(
        std::make_unique<format::MatrixShapeT>());
    matrix->m = shape.m;
    matrix->n = shape.n;
    matrix->k = shape.k;
    matrix->operand = *::pumice::parseElementType(shape.operand);
    matrix->accumulator = *::pumice::parseElementType(shape.accumulator);
  }
  encoded->subgroup_size = subgroupSize;
  encoded->invocations = invocations;
  encoded->shared_memory_bytes = sharedMemoryBytes;
  encoded->push_constant_bytes = pushConstantBytes;
  encoded->workgroups.assign(workgroups.begin(), workgroups.end());
  return encoded;
}

} // namespace mlir::pumice
