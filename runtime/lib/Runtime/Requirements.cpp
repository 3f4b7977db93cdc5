// Whether a device can run a program, and whether it should.

#include "Policy.h"

#include "pumice/Format/ElementType.h"

#include <algorithm>
#include <map>

using namespace pumice;

namespace {

/// What a kernel's SPIR-V asks for. The numbers are those of its specification.
struct Demands {
  explicit Demands(std::span<const uint32_t> words) {
    constexpr size_t headerWords = 5;
    constexpr uint32_t opCapability = 17, opMemoryBarrier = 225,
                       opAtomicXor = 242;
    isVersion16 = words.size() > 1 && words[1] >= 0x10600;
    for (size_t i = headerWords; i + 1 < words.size();
         i += std::max(words[i] >> 16, 1U)) {
      uint32_t opcode = words[i] & 0xFFFF;
      if (opcode == opCapability)
        capabilities.insert(words[i + 1]);
      hasAtomics |= opcode >= opMemoryBarrier && opcode <= opAtomicXor;
    }
  }

  bool needsInt64() const { return capabilities.contains(11); }
  /// Outside Vulkan's memory model, GLSL's atomics have the device's scope.
  bool needsDeviceScope() const {
    constexpr uint32_t memoryModel = 5345, deviceScope = 5346;
    return capabilities.contains(deviceScope) ||
           (hasAtomics && !capabilities.contains(memoryModel));
  }

  std::set<uint32_t> capabilities;
  bool isVersion16 = false, hasAtomics = false;
};

} // namespace

static Result<> checkLimit(const char *what, uint32_t needed, uint32_t limit) {
  if (needed > limit)
    return fail(ErrorCode::Unsupported, "needs ", needed, ' ', what,
                "; the device allows ", limit);
  return {};
}

Result<> pumice::checkRequirements(const DeviceInfo &device,
                                   const format::RequirementsT &requirements) {
  const Target &offered = device.reported;
  for (const std::string &name : requirements.features)
    if (auto feature = parseFeature(name); !feature || !offered.has(*feature))
      return fail(ErrorCode::Unsupported, "needs the feature ", name);
  for (const auto &matrix : requirements.matrices) {
    MatrixShape shape{matrix->m, matrix->n, matrix->k,
                      std::string(elementTypeName(matrix->operand)),
                      std::string(elementTypeName(matrix->accumulator))};
    if (std::ranges::count(offered.matrices, shape) == 0)
      return fail(ErrorCode::Unsupported, "needs ", shape.m, 'x', shape.n, 'x',
                  shape.k, " cooperative matrices of ", shape.operand, " into ",
                  shape.accumulator);
  }
  uint32_t subgroupSize = requirements.subgroup_size;
  if (subgroupSize && !offersSubgroups(device, subgroupSize))
    return fail(ErrorCode::Unsupported, "needs subgroups of ", subgroupSize);

  PUMICE_TRY(checkLimit("invocations in a workgroup", requirements.invocations,
                        countMaxInvocations(device, subgroupSize)));
  PUMICE_TRY(checkLimit("bytes of shared memory",
                        requirements.shared_memory_bytes,
                        offered.sharedMemoryBytes));
  PUMICE_TRY(checkLimit("bytes of push constants",
                        requirements.push_constant_bytes,
                        offered.pushConstantBytes));
  for (size_t axis = 0; axis < 3; ++axis)
    PUMICE_TRY(checkLimit("workgroups on an axis",
                          requirements.workgroups[axis],
                          offered.maxWorkgroups[axis]));
  return {};
}

/// Null if the device lacks nothing that the kernel needs.
static const char *findLack(const DeviceInfo &device,
                            const format::KernelT &kernel) {
  Demands demands(kernel.spirv);
  if (demands.needsInt64() && !device.reported.has(Feature::Int64))
    return "the feature int64";
  if (demands.needsDeviceScope() && !device.hasDeviceScope)
    return "vulkanMemoryModelDeviceScope, for its atomics";
  if (demands.isVersion16 && !device.hasVulkan13)
    return "Vulkan 1.3";
  // From SPIR-V 1.6 on, a size that is not pinned may vary.
  if (demands.isVersion16 && kernel.subgroup_size && !device.canPinSubgroups &&
      device.minSubgroupSize != device.maxSubgroupSize)
    return "a subgroup size that can be pinned";
  return nullptr;
}

Result<> pumice::checkRequirements(const DeviceInfo &device,
                                   const format::ProgramT &program) {
  PUMICE_TRY(checkRequirements(device, *program.requirements));
  for (const auto &kernel : program.kernels)
    if (const char *lack = findLack(device, *kernel))
      return fail(ErrorCode::Unsupported, "kernel '", kernel->name, "' needs ",
                  lack);
  return {};
}

Result<> pumice::checkPreference(const DeviceInfo &device,
                                 const format::ModuleT &module, size_t index) {
  Target own = describeTarget(device);
  auto suits = [&](const format::ProgramT &program) {
    return program.made_for_registers != 0 &&
           program.made_for_subgroup_size == own.subgroupSize &&
           (own.registers == 0 || program.made_for_registers <= own.registers);
  };
  const format::ProgramT &program = *module.programs[index];
  if (program.made_for_registers == 0 || suits(program))
    return {};
  for (const auto &later : std::span(module.programs).subspan(index + 1))
    if (suits(*later) && checkRequirements(device, *later))
      return fail(ErrorCode::Unsupported, "it is made for subgroups of ",
                  program.made_for_subgroup_size, " with ",
                  program.made_for_registers, " registers a lane, and '",
                  later->name, "' suits the device better");
  return {};
}

Result<> pumice::checkCapabilities(const format::ProgramT &program) {
  static const std::map<uint32_t, Feature> capabilities = {
      {9, Feature::Float16},
      {10, Feature::Float64},
      {39, Feature::Int8},
      {6018, Feature::IntegerDotProduct},
      {6019, Feature::IntegerDotProduct},
      {4433, Feature::Storage16},
      {4448, Feature::Storage8},
      {5116, Feature::BFloat16},
      {6022, Feature::CooperativeMatrix}};
  for (const auto &kernel : program.kernels) {
    Demands demands(kernel->spirv);
    for (uint32_t capability : demands.capabilities) {
      auto found = capabilities.find(capability);
      if (found != capabilities.end() &&
          std::ranges::count(program.requirements->features,
                             featureName(found->second)) == 0)
        return fail(ErrorCode::InvalidModule, "kernel '", kernel->name,
                    "' uses the feature ", featureName(found->second),
                    ", which its program does not require");
    }
  }
  return {};
}
