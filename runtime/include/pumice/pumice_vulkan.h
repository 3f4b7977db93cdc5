/* Lends Pumice an application's own Vulkan objects. They must come from the
 * system's Vulkan loader, and outlive every Pumice handle that uses them. */

#ifndef PUMICE_PUMICE_VULKAN_H
#define PUMICE_PUMICE_VULKAN_H

#include "pumice.h"

#include <vulkan/vulkan_core.h>

#ifdef __cplusplus
extern "C" {
#endif
/* NOLINTBEGIN(readability-identifier-naming, modernize-use-using) */

typedef struct PumiceVulkanDevice {
  size_t size;
  /* Created with an apiVersion of 1.2 or later. */
  VkInstance instance;
  VkPhysicalDevice physical_device;
  VkDevice device;
  /* What the device was created with; read only during the call. It must enable
   * bufferDeviceAddress, timelineSemaphore and vulkanMemoryModel in
   * VkPhysicalDeviceVulkan12Features; and subgroupSizeControl,
   * computeFullSubgroups and synchronization2, in
   * VkPhysicalDeviceVulkan13Features or through their extensions. Optional
   * features, shaderInt64 among them, are used if enabled. */
  const VkDeviceCreateInfo *create_info;
  /* A queue that supports compute, and its family. */
  VkQueue queue;
  size_t queue_family;
  /* Called around each use of the queue. Give both if another thread may use
   * the queue during a Pumice call. */
  void (*lock_queue)(void *user);
  void (*unlock_queue)(void *user);
  void *user;
} PumiceVulkanDevice;

/* Ignores the options `selector` and `validate`. */
PUMICE_API PumiceStatus pumice_device_borrow(const PumiceVulkanDevice *lent,
                                             const PumiceDeviceOptions *options,
                                             PumiceDevice **device);

/* A tensor in the `bytes` of a buffer from `offset` on. An input needs
 * VK_BUFFER_USAGE_TRANSFER_SRC_BIT, and an output TRANSFER_DST. Pumice's
 * commands come after those submitted to the queue earlier and before those
 * submitted later, with barriers, so the application needs none. */
PUMICE_API PumiceStatus pumice_tensor_borrow(
    PumiceDevice *device, VkBuffer buffer, VkDeviceSize offset,
    VkDeviceSize bytes, PumiceType type, PumiceTensor **tensor);

/* NOLINTEND(readability-identifier-naming, modernize-use-using) */
#ifdef __cplusplus
}
#endif

#endif /* PUMICE_PUMICE_VULKAN_H */
