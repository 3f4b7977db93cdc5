#ifndef PUMICE_RUNTIME_CONTEXT_H
#define PUMICE_RUNTIME_CONTEXT_H

#include "Memory.h"
#include "Queue.h"
#include "pumice/Runtime/Workers.h"

namespace pumice {

/// Vulkan objects that an application owns. pumice_vulkan.h states the rules.
struct LentDevice {
  VkInstance instance = VK_NULL_HANDLE;
  VkPhysicalDevice physicalDevice = VK_NULL_HANDLE;
  VkDevice device = VK_NULL_HANDLE;
  /// Says which features and queues the device has.
  const VkDeviceCreateInfo *createInfo = nullptr;
  uint32_t queueFamily = 0;
  LentQueue queue;
};

/// A VkDevice, with its queue, its memory and its host threads. Thread-safe.
class Context : public VulkanContext {
public:
  /// Enables every feature that `physical` has.
  static Result<std::shared_ptr<const Context>>
  create(std::shared_ptr<Instance> instance, const PhysicalDevice &physical,
         const DeviceOptions &options);
  static Result<std::shared_ptr<const Context>>
  borrow(std::shared_ptr<Instance> instance, const PhysicalDevice &physical,
         const DeviceOptions &options, const LentDevice &lent);
  Context(std::shared_ptr<Instance> instance, PhysicalDevice physical,
          DeviceOptions options, VkDevice device);
  ~Context();

  std::unique_ptr<Memory> memory;
  std::unique_ptr<Queue> queue;
  std::unique_ptr<Workers> workers = std::make_unique<Workers>();

private:
  bool ownsDevice = false;
};

} // namespace pumice

#endif // PUMICE_RUNTIME_CONTEXT_H
