#ifndef PUMICE_RUNTIME_PHYSICALDEVICE_H
#define PUMICE_RUNTIME_PHYSICALDEVICE_H

#include "Features.h"
#include "Policy.h"

namespace pumice {

/// More than any driver offers today.
inline constexpr uint32_t maxPushConstantBytes = 4096;

/// Everything that the runtime asks a driver before it creates a VkDevice.
struct PhysicalDevice {
  VkPhysicalDevice handle = VK_NULL_HANDLE;
  DeviceInfo info;
  Extensions extensions;
  std::vector<MemoryType> memoryTypes;
  uint32_t queueFamily = 0;
  /// 0 if the queue has no timestamps.
  uint32_t timestampBits = 0;
  double secondsPerTick = 0;
  bool hasStatistics = false;
  /// Changes when the driver can no longer read its old pipeline caches.
  std::array<uint8_t, VK_UUID_SIZE> cacheIdentity{};
};

/// Asks nothing about `disabled` features, as the driver may fail at that too.
/// Chooses a family of queues, unless one is given.
Result<PhysicalDevice>
readPhysicalDevice(const Instance &instance, VkPhysicalDevice handle,
                   const std::set<Feature> &disabled,
                   std::optional<uint32_t> queueFamily = {});

Result<std::vector<PhysicalDevice>>
findPhysicalDevices(const Instance &instance,
                    const std::set<Feature> &disabled = {});

} // namespace pumice

#endif // PUMICE_RUNTIME_PHYSICALDEVICE_H
