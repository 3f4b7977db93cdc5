#ifndef PUMICE_RUNTIME_POLICY_H
#define PUMICE_RUNTIME_POLICY_H

// The runtime's decisions, as functions of plain data that need no device.

#include "pumice/Format/Module_generated.h"
#include "pumice/Runtime/DeviceInfo.h"

#include <span>

namespace pumice {

/// The most preferred usable device among those that the selector matches.
Result<size_t> chooseDevice(std::span<const DeviceInfo> devices,
                            std::string_view selector);

/// Makes the device lack these features, and whatever rests on them.
void disableFeatures(DeviceInfo &device, const std::set<Feature> &features);

/// The features that this driver is known to advertise and get wrong.
std::set<Feature> findBrokenFeatures(const DeviceInfo &device);

/// Fails as Unsupported, naming the first requirement that is not met.
Result<> checkRequirements(const DeviceInfo &device,
                           const format::RequirementsT &requirements);

/// Fails if a kernel uses a feature that its program does not require. The
/// device enables all that it has, so the validation layer would not notice.
Result<> checkCapabilities(const format::ProgramT &program);

struct QueueFamily {
  bool compute = false, graphics = false;
  uint32_t timestampBits = 0;
};

/// The best family that can compute, or `only` if that one can.
std::optional<uint32_t> chooseQueueFamily(std::span<const QueueFamily> families,
                                          std::optional<uint32_t> only);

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

/// The difference of two timestamps, which wrap at their valid bits.
uint64_t elapsedTicks(uint64_t start, uint64_t end, uint32_t validBits);

} // namespace pumice

#endif // PUMICE_RUNTIME_POLICY_H
