#include "Queue.h"

#include "Stopwatch.h"

using namespace pumice;

Result<std::unique_ptr<Queue>> Queue::create(const VulkanContext &context,
                                             LentQueue lent) {
  auto queue = std::make_unique<Queue>(context, std::move(lent));
  VkSemaphoreTypeCreateInfo type{
      .sType = VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO,
      .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE};
  VkSemaphoreCreateInfo info{VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &type};
  PUMICE_ASSIGN(queue->timeline, PUMICE_VK_CREATE(context, Semaphore, info));
  return queue;
}

template <typename Call>
VkResult Queue::exclusively(Call call) {
  std::lock_guard lock(mutex);
  if (queue.lock)
    queue.lock();
  VkResult result = call();
  if (queue.unlock)
    queue.unlock();
  if (result == VK_ERROR_DEVICE_LOST)
    context.lost = true;
  return result;
}

Failure Queue::reportLost() {
  context.lost = true;
  return fail(ErrorCode::DeviceLost, "the device was lost; ", lostDeviceAdvice);
}

Result<Queue::Ticket> Queue::submit(std::span<const VkCommandBuffer> commands) {
  if (context.lost)
    return reportLost();
  Ticket ticket = 0;
  VkSemaphore semaphore = timeline.get();
  VkTimelineSemaphoreSubmitInfo signal{
      .sType = VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO,
      .signalSemaphoreValueCount = 1,
      .pSignalSemaphoreValues = &ticket};
  VkSubmitInfo info{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                    .pNext = &signal,
                    .commandBufferCount =
                        static_cast<uint32_t>(commands.size()),
                    .pCommandBuffers = commands.data(),
                    .signalSemaphoreCount = 1,
                    .pSignalSemaphores = &semaphore};
  VkResult result = exclusively([&] {
    ticket = ++lastTicket;
    return context.vk.vkQueueSubmit(queue.handle, 1, &info, VK_NULL_HANDLE);
  });
  // Avoid check(), which also fails on validation messages: the caller needs
  // the ticket of submitted work, to wait for it before freeing its memory.
  PUMICE_TRY(checkResult(result, "vkQueueSubmit"));
  return ticket;
}

VkResult Queue::poll(Ticket &reached) const {
  return context.vk.vkGetSemaphoreCounterValue(context.device, timeline.get(),
                                               &reached);
}

bool Queue::isDone(Ticket ticket) const {
  Ticket reached = 0;
  return poll(reached) != VK_SUCCESS || reached >= ticket;
}

Result<> Queue::wait(Ticket ticket) {
  if (!context.physical.info.isSoftware()) {
    Stopwatch stopwatch;
    Ticket reached = 0;
    while (stopwatch.seconds() < context.options.spinSeconds &&
           poll(reached) == VK_SUCCESS)
      if (reached >= ticket)
        return context.instance->checkValidation();
  }
  VkSemaphore semaphore = timeline.get();
  VkSemaphoreWaitInfo info{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO,
                           .semaphoreCount = 1,
                           .pSemaphores = &semaphore,
                           .pValues = &ticket};
  VkResult result =
      context.vk.vkWaitSemaphores(context.device, &info, UINT64_MAX);
  // The work may still be running, and its owner is about to free it.
  if (result != VK_SUCCESS)
    exclusively([&] { return context.vk.vkQueueWaitIdle(queue.handle); });
  return context.check(result, "vkWaitSemaphores");
}
