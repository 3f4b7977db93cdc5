#ifndef PUMICE_RUNTIME_POLICY_H
#define PUMICE_RUNTIME_POLICY_H

// The runtime's decisions, as functions of plain data that need no device.

#include "pumice/Format/Module_generated.h"
#include "pumice/Runtime/Device.h"

#include <span>

namespace pumice {

/// The most preferred usable device among those that the selector matches.
Result<size_t> chooseDevice(std::span<const DeviceInfo> devices,
                            std::string_view selector);

/// Fails as Unsupported, naming the first requirement that is not met.
Result<> checkRequirements(const DeviceInfo &device,
                           const format::RequirementsT &requirements);

enum class MemoryUse : uint8_t { Kernels, Staging };

struct MemoryType {
  bool deviceLocal = false;
  /// Mappable, and coherent, so that it needs no flushes.
  bool hostCoherent = false;
  bool hostCached = false;
  uint64_t heapBytes = 0;
};

/// `allowed` has a bit for each type.
std::optional<uint32_t> chooseMemoryType(std::span<const MemoryType> types,
                                         uint32_t allowed, MemoryUse use);

/// The weights that entry plans read, which stay on the device.
std::set<uint32_t> findResidentWeights(const format::ProgramT &program);

struct InitBatch {
  std::vector<const format::PlanT *> plans;
  /// The weights to upload for these plans and then release.
  std::set<uint32_t> weights;
};

/// Groups init plans so that a batch's arenas and weights fit in the budget,
/// unless one plan alone exceeds it.
std::vector<InitBatch> batchInitPlans(const format::ModuleT &module,
                                      const format::ProgramT &program,
                                      uint64_t budgetBytes);

/// The difference of two timestamps, which wrap at their valid bits.
uint64_t elapsedTicks(uint64_t start, uint64_t end, uint32_t validBits);

} // namespace pumice

#endif // PUMICE_RUNTIME_POLICY_H
