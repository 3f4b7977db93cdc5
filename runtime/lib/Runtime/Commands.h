#ifndef PUMICE_RUNTIME_COMMANDS_H
#define PUMICE_RUNTIME_COMMANDS_H

#include "Arena.h"

#include <functional>

namespace pumice {

/// Writes commands into a command buffer.
class Encoder {
public:
  Encoder(const Context &context, VkCommandBuffer commands)
      : vk(context.vk), commands(commands) {}

  /// Copies all of `from` to the start of `to`.
  void copy(const Region &from, const Region &to);
  /// Sets every byte of the arena.
  void fill(const Arena &arena, uint8_t value);

  /// Orders dispatches after dispatches, and nothing else.
  void computeBarrier();
  /// Orders everything, the host's reads included, after everything.
  void fullBarrier();

  void bind(VkPipeline pipeline);
  void pushArguments(VkPipelineLayout layout,
                     std::span<const VkDeviceAddress> addresses);
  void dispatch(const VkDispatchIndirectCommand &grid);
  void dispatchIndirect(const Region &grid);

  void resetTimestamps(VkQueryPool pool, uint32_t count);
  /// Notes the time at which all earlier commands have finished.
  void timestamp(VkQueryPool pool, uint32_t index);

private:
  void barrier(const VkMemoryBarrier2 &barrier);

  const VolkDeviceTable &vk;
  VkCommandBuffer commands;
  VkPipeline bound = VK_NULL_HANDLE;
};

using Script = std::function<void(Encoder &)>;

/// Owns command buffers that are recorded separately and run together, in
/// order, any number of times. One caller at a time.
class Recording {
public:
  static Result<Recording> create(const Context &context, uint32_t parts = 1);

  /// Replaces one part's commands.
  Result<> record(size_t part, const Script &script);
  /// Runs all the parts, and waits for them.
  Result<> execute() { return context->execute(commands, fence.get()); }

private:
  const Context *context = nullptr;
  Owned<VkCommandPool> pool;
  Owned<VkFence> fence;
  std::vector<VkCommandBuffer> commands;
};

/// Records commands, runs them and makes their results visible to everything.
Result<> executeOnce(const Context &context, const Script &script);

} // namespace pumice

#endif // PUMICE_RUNTIME_COMMANDS_H
