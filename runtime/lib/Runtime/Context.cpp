#include "Context.h"

#include "Features.h"

using namespace pumice;

Context::Context(std::shared_ptr<Instance> instance, PhysicalDevice physical,
                 DeviceOptions options, VkDevice device)
    : VulkanContext{std::move(instance), std::move(physical),
                    std::move(options), device},
      memory(std::make_unique<Memory>(*this)) {
  volkLoadDeviceTable(&vk, device);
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
  FeatureChain enabled(offered.has(Feature::CooperativeMatrix),
                       offered.has(Feature::BFloat16), physical.hasStatistics);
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
  // A device has the functions of the version that its instance asked for.
  if (!context->vk.vkCmdPipelineBarrier2)
    return fail(ErrorCode::Unsupported,
                "the lent instance must have an apiVersion of 1.3 or later");
  PUMICE_ASSIGN(context->queue, Queue::create(*context, lent.queue));
  return context;
}
