#include "Context.h"

#include <chrono>

using namespace pumice;

Result<std::shared_ptr<const Context>>
Context::create(std::shared_ptr<Instance> instance,
                const PhysicalDevice &physical,
                const std::set<Feature> &features) {
  FeatureChain enabled(features.contains(Feature::CooperativeMatrix),
                       features.contains(Feature::BFloat16),
                       physical.hasStatistics);
  for (auto [name, value] : enabled.baseline())
    *value = VK_TRUE;
  for (auto [feature, value] : enabled.optional())
    *value = features.contains(feature);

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

  auto context = std::make_shared<Context>();
  context->instance = std::move(instance);
  context->physical = physical;
  context->device = device;
  volkLoadDeviceTable(&context->vk, device);
  context->vk.vkGetDeviceQueue(device, physical.queueFamily, 0,
                               &context->queue);
  return context;
}

Context::~Context() { vk.vkDestroyDevice(device, nullptr); }

Result<> Context::check(VkResult result, const char *call) const {
  PUMICE_TRY(instance->checkValidation());
  return checkResult(result, call);
}

VkResult Context::wait(VkFence fence) const {
  // Waking from a blocking wait is slow next to a short run, so poll at first,
  // unless the device itself needs the processor.
  using Clock = std::chrono::steady_clock;
  auto deadline = Clock::now() + std::chrono::milliseconds(2);
  while (!physical.info.isSoftware() && Clock::now() < deadline)
    if (VkResult status = vk.vkGetFenceStatus(device, fence);
        status != VK_NOT_READY)
      return status;
  return vk.vkWaitForFences(device, 1, &fence, VK_TRUE, UINT64_MAX);
}

Result<> Context::execute(std::span<const VkCommandBuffer> commands,
                          VkFence fence) const {
  PUMICE_TRY(PUMICE_VK(*this, vkResetFences, device, 1, &fence));
  VkSubmitInfo info{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                    .commandBufferCount =
                        static_cast<uint32_t>(commands.size()),
                    .pCommandBuffers = commands.data()};
  {
    std::lock_guard lock(queueMutex);
    // Not check(): work that was submitted must end before its memory is freed.
    PUMICE_TRY(
        checkResult(vk.vkQueueSubmit(queue, 1, &info, fence), "vkQueueSubmit"));
  }
  return check(wait(fence), "vkWaitForFences");
}
