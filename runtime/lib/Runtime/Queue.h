#ifndef PUMICE_RUNTIME_QUEUE_H
#define PUMICE_RUNTIME_QUEUE_H

#include "VulkanContext.h"

namespace pumice {

struct LentQueue {
  VkQueue handle = VK_NULL_HANDLE;
  /// If given, called around each use of the queue.
  std::function<void()> lock, unlock;
};

/// A context's queue. Each submission signals the next value of one timeline
/// semaphore, its ticket, so nothing has to be reset between runs. Thread-safe.
class Queue {
public:
  using Ticket = uint64_t;

  static Result<std::unique_ptr<Queue>> create(const VulkanContext &context,
                                               LentQueue queue);
  Queue(const VulkanContext &context, LentQueue queue)
      : context(context), queue(std::move(queue)) {}

  Result<Ticket> submit(std::span<const VkCommandBuffer> commands);
  /// Whether wait() would return at once.
  bool isDone(Ticket ticket) const;
  /// Even after a failure, the device no longer uses the submission's memory.
  Result<> wait(Ticket ticket);
  /// Marks the device as lost, after a wait returned for work that never ran.
  Failure reportLost();

private:
  template <typename Call>
  VkResult exclusively(Call call);
  VkResult poll(Ticket &reached) const;

  const VulkanContext &context;
  LentQueue queue;
  Owned<VkSemaphore> timeline;
  std::mutex mutex;
  Ticket lastTicket = 0;
};

} // namespace pumice

#endif // PUMICE_RUNTIME_QUEUE_H
