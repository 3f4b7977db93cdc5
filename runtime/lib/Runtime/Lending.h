#ifndef PUMICE_RUNTIME_LENDING_H
#define PUMICE_RUNTIME_LENDING_H

// Vulkan objects that an application owns. pumice_vulkan.h states the rules.

#include "Instance.h"
#include "pumice/Runtime/DeviceTensor.h"

namespace pumice {

struct LentQueue {
  VkQueue handle = VK_NULL_HANDLE;
  /// If given, called around each use of the queue.
  std::function<void()> lock, unlock;
};

struct LentDevice {
  VkInstance instance = VK_NULL_HANDLE;
  VkPhysicalDevice physicalDevice = VK_NULL_HANDLE;
  VkDevice device = VK_NULL_HANDLE;
  /// Says which features and queues the device has.
  const VkDeviceCreateInfo *createInfo = nullptr;
  uint32_t queueFamily = 0;
  LentQueue queue;
};

/// The selector and validation are the application's business, and ignored.
Result<Device> borrowDevice(const LentDevice &lent,
                            const DeviceOptions &options);

/// A tensor in the `bytes` of a buffer from `offset` on.
Result<DeviceTensor> borrowBuffer(const Device &device, VkBuffer buffer,
                                  uint64_t offset, uint64_t bytes,
                                  ElementType type,
                                  std::span<const int64_t> shape);

} // namespace pumice

#endif // PUMICE_RUNTIME_LENDING_H
