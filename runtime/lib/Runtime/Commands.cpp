#include "Commands.h"

#include <utility>

using namespace pumice;

void Encoder::copy(const Region &from, const Region &to) {
  if (from.bytes == 0)
    return;
  VkBufferCopy range{from.offset, to.offset, from.bytes};
  vk.vkCmdCopyBuffer(commands, from.buffer, to.buffer, 1, &range);
}

void Encoder::fill(const Arena &arena, uint8_t value) {
  for (const Region &block : arena.blocks())
    vk.vkCmdFillBuffer(commands, block.buffer, block.offset, block.bytes,
                       value * 0x01010101U);
}

void Encoder::barrier(const VkMemoryBarrier2 &barrier) {
  VkDependencyInfo info{.sType = VK_STRUCTURE_TYPE_DEPENDENCY_INFO,
                        .memoryBarrierCount = 1,
                        .pMemoryBarriers = &barrier};
  vk.vkCmdPipelineBarrier2(commands, &info);
}

void Encoder::computeBarrier() {
  barrier({.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER_2,
           .srcStageMask = VK_PIPELINE_STAGE_2_COMPUTE_SHADER_BIT,
           .srcAccessMask = VK_ACCESS_2_SHADER_STORAGE_WRITE_BIT,
           .dstStageMask = VK_PIPELINE_STAGE_2_COMPUTE_SHADER_BIT,
           .dstAccessMask = VK_ACCESS_2_SHADER_STORAGE_READ_BIT |
                            VK_ACCESS_2_SHADER_STORAGE_WRITE_BIT});
}

void Encoder::fullBarrier() {
  barrier({.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER_2,
           .srcStageMask = VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT,
           .srcAccessMask = VK_ACCESS_2_MEMORY_WRITE_BIT,
           .dstStageMask = VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT |
                           VK_PIPELINE_STAGE_2_HOST_BIT,
           .dstAccessMask =
               VK_ACCESS_2_MEMORY_READ_BIT | VK_ACCESS_2_MEMORY_WRITE_BIT});
}

void Encoder::bind(VkPipeline pipeline) {
  if (std::exchange(bound, pipeline) != pipeline)
    vk.vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
}

void Encoder::pushArguments(VkPipelineLayout layout,
                            std::span<const VkDeviceAddress> addresses) {
  if (!addresses.empty())
    vk.vkCmdPushConstants(commands, layout, VK_SHADER_STAGE_COMPUTE_BIT, 0,
                          addresses.size_bytes(), addresses.data());
}

void Encoder::dispatch(const VkDispatchIndirectCommand &grid) {
  if (grid.x && grid.y && grid.z)
    vk.vkCmdDispatch(commands, grid.x, grid.y, grid.z);
}

void Encoder::dispatchIndirect(const Region &grid) {
  vk.vkCmdDispatchIndirect(commands, grid.buffer, grid.offset);
}

void Encoder::resetTimestamps(VkQueryPool pool, uint32_t count) {
  vk.vkCmdResetQueryPool(commands, pool, 0, count);
}

void Encoder::timestamp(VkQueryPool pool, uint32_t index) {
  vk.vkCmdWriteTimestamp2(commands, VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT, pool,
                          index);
}

Result<Recording> Recording::create(const Context &context, uint32_t parts) {
  Recording recording;
  recording.context = &context;
  VkCommandPoolCreateInfo poolInfo{
      .sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
      .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
      .queueFamilyIndex = context.physical.queueFamily};
  PUMICE_ASSIGN(recording.pool,
                PUMICE_VK_CREATE(context, CommandPool, poolInfo));
  VkFenceCreateInfo fenceInfo{VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
  PUMICE_ASSIGN(recording.fence, PUMICE_VK_CREATE(context, Fence, fenceInfo));

  VkCommandBufferAllocateInfo info{
      .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
      .commandPool = recording.pool.get(),
      .level = VK_COMMAND_BUFFER_LEVEL_PRIMARY,
      .commandBufferCount = parts};
  recording.commands.resize(parts);
  PUMICE_TRY(PUMICE_VK(context, vkAllocateCommandBuffers, context.device, &info,
                       recording.commands.data()));
  return recording;
}

Result<> Recording::record(size_t part, const Script &script) {
  VkCommandBufferBeginInfo info{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
  PUMICE_TRY(PUMICE_VK(*context, vkBeginCommandBuffer, commands[part], &info));
  Encoder encoder(*context, commands[part]);
  script(encoder);
  return PUMICE_VK(*context, vkEndCommandBuffer, commands[part]);
}

Result<> pumice::executeOnce(const Context &context, const Script &script) {
  PUMICE_ASSIGN(Recording recording, Recording::create(context));
  PUMICE_TRY(recording.record(0, [&](Encoder &encoder) {
    script(encoder);
    encoder.fullBarrier();
  }));
  return recording.execute();
}
