#ifndef PUMICE_RUNTIME_COMMANDS_H
#define PUMICE_RUNTIME_COMMANDS_H

#include "Arena.h"

namespace pumice {

/// Writes commands into a command buffer.
class Encoder {
public:
  Encoder(const Context &context, VkCommandBuffer commands)
      : vk(context.vk), commands(commands) {}

  /// Copies all of `from` to the start of `to`.
  void copy(const Region &from, const Region &to);
  /// Sets every byte. A region must be whole words.
  void fill(const Region &region, uint8_t value);
  void fillWords(const Region &region, uint32_t word);
  void fill(const Arena &arena, uint8_t value);

  /// Orders dispatches after dispatches, and nothing else.
  void computeBarrier();
  /// Orders everything on the device after everything.
  void deviceBarrier();
  /// Orders everything, the host's reads included, after everything.
  void fullBarrier();
  // A run's own barriers are narrow, which saves it microseconds.
  /// Orders dispatches and copies after copies.
  void uploadBarrier();
  /// Orders copies after dispatches.
  void downloadBarrier();
  /// Orders the host's reads after copies.
  void readbackBarrier();

  void bind(VkPipeline pipeline);
  void pushArguments(VkPipelineLayout layout,
                     std::span<const VkDeviceAddress> addresses);
  void dispatch(const VkDispatchIndirectCommand &grid);

  void resetTimestamps(VkQueryPool pool, uint32_t count);
  /// Notes the time at which all earlier commands have finished.
  void timestamp(VkQueryPool pool, uint32_t index);

private:
  void barrier(const VkMemoryBarrier2 &barrier);
  void barrierBefore(VkPipelineStageFlags2 stages);

  const VolkDeviceTable &vk;
  VkCommandBuffer commands;
  VkPipeline bound = VK_NULL_HANDLE;
};

/// Owns command buffers, its parts, that are recorded separately and may run
/// any number of times. Destroying it waits for them. One caller at a time.
class Recording {
public:
  /// Has one part.
  static Result<Recording> create(const Context &context);

  size_t size() const { return parts; }
  Result<> resize(size_t count);
  /// Replaces one part's commands with what `script(encoder)` writes.
  template <typename Script>
  Result<> record(size_t part, const Script &script) {
    PUMICE_TRY(begin(part));
    Encoder encoder(*context, commands[part]);
    script(encoder);
    return PUMICE_VK(*context, vkEndCommandBuffer, commands[part]);
  }
  /// Submits the parts in `chosen` together, without waiting. There are at most
  /// `maxSubmitted`.
  Result<> submit(std::span<const size_t> chosen);
  static constexpr size_t maxSubmitted = 3;
  /// Submits the first part.
  Result<> submit();
  bool isDone() const;
  Result<> wait();
  Result<> waitForAllButLast();
  /// Runs the first part, and waits for it.
  Result<> execute();

private:
  struct Wait {
    Queue::Ticket last, previous;
    void operator()(Queue *queue) const { std::ignore = queue->wait(last); }
  };

  Result<> begin(size_t part);

  const Context *context = nullptr;
  Owned<VkCommandPool> pool;
  std::vector<VkCommandBuffer> commands;
  size_t parts = 0;
  std::unique_ptr<Queue, Wait> pending{nullptr, Wait{}};
};

/// Records commands, runs them and makes their results visible to everything.
Result<> executeOnce(const Context &context,
                     const std::function<void(Encoder &)> &script);

} // namespace pumice

#endif // PUMICE_RUNTIME_COMMANDS_H
