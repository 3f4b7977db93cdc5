#include "Context.h"

#include "Features.h"

using namespace pumice;

Context::Context(std::shared_ptr<Instance> instance, PhysicalDevice physical,
                 DeviceOptions options, VkDevice device)
    : VulkanContext{std::move(instance), std::move(physical),
                    std::move(options), device},
      memory(std::make_unique<Memory>(*this)) {
  volkLoadDeviceTable(&vk, device);
  if (!this->physical.info.hasVulkan13) {
    vk.vkCmdPipelineBarrier2 = vk.vkCmdPipelineBarrier2KHR;
    vk.vkCmdWriteTimestamp2 = vk.vkCmdWriteTimestamp2KHR;
  }
}

Context::~Context() {
  workers.reset();
  queue.reset();
  memory.reset();
  if (ownsDevice)
    vk.vkDestroyDevice(device, nullptr);
}

Result<std::shared_ptr<const Context>>
Context::create(std::shared_ptr<Instance> instance,
                const PhysicalDevice &physical, const DeviceOptions &options) {
  const Target &offered = physical.info.reported;
  Extensions extensions = physical.extensions;
  if (!offered.has(Feature::CooperativeMatrix))
    extensions.erase(VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME);
  if (!offered.has(Feature::BFloat16))
    extensions.erase(VK_KHR_SHADER_BFLOAT16_EXTENSION_NAME);
  FeatureChain enabled(extensions, physical.info.hasVulkan13);
  enabled.deviceScope() = physical.info.hasDeviceScope;
  for (auto [name, value] : enabled.baseline())
    *value = VK_TRUE;
  for (auto [feature, value] : enabled.optional())
    *value = offered.has(feature);

  float priority = 1;
  VkDeviceQueueCreateInfo queueInfo{
      .sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
      .queueFamilyIndex = physical.queueFamily,
      .queueCount = 1,
      .pQueuePriorities = &priority};
  VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                          .pNext = &enabled.head,
                          .queueCreateInfoCount = 1,
                          .pQueueCreateInfos = &queueInfo,
                          .enabledExtensionCount =
                              static_cast<uint32_t>(enabled.extensions.size()),
                          .ppEnabledExtensionNames = enabled.extensions.data()};
  VkDevice device = VK_NULL_HANDLE;
  PUMICE_TRY(
      checkResult(vkCreateDevice(physical.handle, &info, nullptr, &device),
                  "vkCreateDevice"));

  auto context =
      std::make_shared<Context>(std::move(instance), physical, options, device);
  context->ownsDevice = true;
  LentQueue queue;
  context->vk.vkGetDeviceQueue(device, physical.queueFamily, 0, &queue.handle);
  PUMICE_ASSIGN(context->queue, Queue::create(*context, queue));
  return context;
}

Result<std::shared_ptr<const Context>>
Context::borrow(std::shared_ptr<Instance> instance,
                const PhysicalDevice &physical, const DeviceOptions &options,
                const LentDevice &lent) {
  auto context = std::make_shared<Context>(std::move(instance), physical,
                                           options, lent.device);
  if (!context->vk.vkWaitSemaphores || !context->vk.vkCmdPipelineBarrier2)
    return fail(ErrorCode::Unsupported,
                "the lent instance must have an apiVersion of 1.3 or later, or "
                "of 1.2 with VK_KHR_synchronization2 on its device");
  PUMICE_ASSIGN(context->queue, Queue::create(*context, lent.queue));
  return context;
}
