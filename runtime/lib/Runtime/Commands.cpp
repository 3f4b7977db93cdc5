#include "Commands.h"

#include <algorithm>
#include <utility>

using namespace pumice;

void Encoder::copy(const Region &from, const Region &to) {
  if (from.bytes == 0)
    return;
  VkBufferCopy range{from.offset, to.offset, from.bytes};
  vk.vkCmdCopyBuffer(commands, from.buffer, to.buffer, 1, &range);
}

void Encoder::fill(const Region &region, uint8_t value) {
  fillWords(region, value * 0x01010101U);
}

void Encoder::fillWords(const Region &region, uint32_t word) {
  vk.vkCmdFillBuffer(commands, region.buffer, region.offset, region.bytes,
                     word);
}

void Encoder::fill(const Arena &arena, uint8_t value) {
  for (const Lease &block : arena.blocks())
    fill(*block, value);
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

void Encoder::barrierBefore(VkPipelineStageFlags2 stages) {
  barrier({.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER_2,
           .srcStageMask = VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT,
           .srcAccessMask = VK_ACCESS_2_MEMORY_WRITE_BIT,
           .dstStageMask = stages,
           .dstAccessMask =
               VK_ACCESS_2_MEMORY_READ_BIT | VK_ACCESS_2_MEMORY_WRITE_BIT});
}

void Encoder::deviceBarrier() {
  barrierBefore(VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT);
}

void Encoder::fullBarrier() {
  barrierBefore(VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT |
                VK_PIPELINE_STAGE_2_HOST_BIT);
}

void Encoder::uploadBarrier() {
  barrier({.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER_2,
           .srcStageMask = VK_PIPELINE_STAGE_2_COPY_BIT,
           .srcAccessMask = VK_ACCESS_2_TRANSFER_WRITE_BIT,
           .dstStageMask = VK_PIPELINE_STAGE_2_COMPUTE_SHADER_BIT |
                           VK_PIPELINE_STAGE_2_COPY_BIT,
           .dstAccessMask = VK_ACCESS_2_SHADER_STORAGE_READ_BIT |
                            VK_ACCESS_2_SHADER_STORAGE_WRITE_BIT |
                            VK_ACCESS_2_TRANSFER_READ_BIT});
}

void Encoder::downloadBarrier() {
  barrier({.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER_2,
           .srcStageMask = VK_PIPELINE_STAGE_2_COMPUTE_SHADER_BIT,
           .srcAccessMask = VK_ACCESS_2_SHADER_STORAGE_WRITE_BIT,
           .dstStageMask = VK_PIPELINE_STAGE_2_COPY_BIT,
           .dstAccessMask = VK_ACCESS_2_TRANSFER_READ_BIT});
}

void Encoder::readbackBarrier() {
  barrier({.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER_2,
           .srcStageMask = VK_PIPELINE_STAGE_2_COPY_BIT,
           .srcAccessMask = VK_ACCESS_2_TRANSFER_WRITE_BIT,
           .dstStageMask = VK_PIPELINE_STAGE_2_HOST_BIT,
           .dstAccessMask = VK_ACCESS_2_HOST_READ_BIT});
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

void Encoder::resetTimestamps(VkQueryPool pool, uint32_t count) {
  vk.vkCmdResetQueryPool(commands, pool, 0, count);
}

void Encoder::timestamp(VkQueryPool pool, uint32_t index) {
  vk.vkCmdWriteTimestamp2(commands, VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT, pool,
                          index);
}

Result<Recording> Recording::create(const Context &context) {
  Recording recording;
  recording.context = &context;
  VkCommandPoolCreateInfo poolInfo{
      .sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
      .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
      .queueFamilyIndex = context.physical.queueFamily};
  PUMICE_ASSIGN(recording.pool,
                PUMICE_VK_CREATE(context, CommandPool, poolInfo));
  PUMICE_TRY(recording.resize(1));
  return recording;
}

Result<> Recording::resize(size_t count) {
  VkCommandBufferAllocateInfo info{
      .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
      .commandPool = pool.get(),
      .level = VK_COMMAND_BUFFER_LEVEL_PRIMARY,
      .commandBufferCount = 1};
  while (commands.size() < count) {
    VkCommandBuffer added = VK_NULL_HANDLE;
    PUMICE_TRY(PUMICE_VK(*context, vkAllocateCommandBuffers, context->device,
                         &info, &added));
    commands.push_back(added);
  }
  parts = count;
  return {};
}

Result<> Recording::begin(size_t part) {
  // Reset explicitly, in case a failure left the buffer half recorded.
  PUMICE_TRY(PUMICE_VK(*context, vkResetCommandBuffer, commands[part], 0));
  VkCommandBufferBeginInfo info{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
  return PUMICE_VK(*context, vkBeginCommandBuffer, commands[part], &info);
}

Result<> Recording::submit(std::span<const size_t> chosen) {
  VkCommandBuffer buffers[maxSubmitted];
  std::ranges::transform(chosen, buffers,
                         [&](size_t part) { return commands[part]; });
  Queue *queue = context->queue.get();
  PUMICE_ASSIGN(Queue::Ticket ticket,
                queue->submit(std::span(buffers, chosen.size())));
  Queue::Ticket previous = pending.release() ? pending.get_deleter().last : 0;
  pending = {queue, Wait{ticket, previous}};
  return {};
}

Result<> Recording::submit() {
  constexpr size_t first = 0;
  return submit({&first, 1});
}

bool Recording::isDone() const {
  return !pending || pending->isDone(pending.get_deleter().last);
}

Result<> Recording::wait() {
  if (!pending)
    return {};
  return pending.release()->wait(pending.get_deleter().last);
}

Result<> Recording::waitForAllButLast() {
  if (!pending)
    return {};
  return pending->wait(pending.get_deleter().previous);
}

Result<> Recording::execute() {
  PUMICE_TRY(submit());
  return wait();
}

Result<> pumice::executeOnce(const Context &context,
                             const std::function<void(Encoder &)> &script) {
  PUMICE_ASSIGN(Recording recording, Recording::create(context));
  PUMICE_TRY(recording.record(0, [&](Encoder &encoder) {
    script(encoder);
    encoder.fullBarrier();
  }));
  return recording.execute();
}
