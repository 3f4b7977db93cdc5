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

bool offersSubgroups(const DeviceInfo &device, uint32_t size);
uint32_t countMaxInvocations(const DeviceInfo &device, uint32_t subgroupSize);

/// Makes the device lack these features, and whatever rests on them.
void disableFeatures(DeviceInfo &device, const std::set<Feature> &features);

/// The features that this driver is known to advertise and get wrong.
std::set<Feature> findBrokenFeatures(const DeviceInfo &device);

/// Fails as Unsupported, naming the first requirement that is not met.
Result<> checkRequirements(const DeviceInfo &device,
                           const format::RequirementsT &requirements);

/// Also reads the kernels, for what requirements do not list: 64-bit integers,
/// their version of SPIR-V, and the scope of atomics.
Result<> checkRequirements(const DeviceInfo &device,
                           const format::ProgramT &program);

/// Fails as Unsupported if the program was made for another class of device,
/// and the device can run a later one that was made for its own.
Result<> checkPreference(const DeviceInfo &device,
                         const format::ModuleT &module, size_t index);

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
  bool usable = true;
  bool deviceLocal = false;
  /// Mappable, and coherent, so that it needs no flushes.
  bool hostCoherent = false;
  bool hostCached = false;
  uint32_t heap = 0;
  uint64_t heapBytes = 0;
};

/// The best type of each heap that suits `use`, in the order to try them.
/// `allowed` has a bit for each type.
std::vector<uint32_t> rankMemoryTypes(std::span<const MemoryType> types,
                                      uint32_t allowed, MemoryUse use,
                                      DeviceKind kind);

/// The difference of two timestamps, which wrap at their valid bits.
uint64_t elapsedTicks(uint64_t start, uint64_t end, uint32_t validBits);

} // namespace pumice

#endif // PUMICE_RUNTIME_POLICY_H
