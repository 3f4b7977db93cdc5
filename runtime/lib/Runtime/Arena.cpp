#include "Arena.h"

using namespace pumice;

/// Large enough that there are few, small enough to fit a fragmented heap.
static constexpr uint64_t preferredBlockBytes = uint64_t{1} << 30;

std::vector<Region> pumice::regionsOf(std::span<const uint64_t> sizes) {
  std::vector<Region> regions;
  for (uint64_t size : sizes)
    regions.push_back({size});
  return regions;
}

uint64_t Arena::bytes() const {
  uint64_t total = 0;
  for (const Region &block : wholeBlocks)
    total += block.bytes;
  return total;
}

static Result<Owned<VkBuffer>> createBuffer(const Context &context,
                                            MemoryUse use, uint64_t size) {
  VkBufferCreateInfo info{.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                          .size = size,
                          .usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                                   VK_BUFFER_USAGE_TRANSFER_DST_BIT};
  if (use == MemoryUse::Kernels)
    info.usage |= VK_BUFFER_USAGE_STORAGE_BUFFER_BIT |
                  VK_BUFFER_USAGE_INDIRECT_BUFFER_BIT |
                  VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT;
  return PUMICE_VK_CREATE(context, Buffer, info);
}

static Result<Owned<VkDeviceMemory>> allocateMemory(const Context &context,
                                                    MemoryUse use,
                                                    VkBuffer buffer,
                                                    uint64_t bytesSoFar) {
  VkMemoryRequirements needs;
  context.vk.vkGetBufferMemoryRequirements(context.device, buffer, &needs);
  std::span types = context.physical.memoryTypes;
  std::optional<uint32_t> type =
      chooseMemoryType(types, needs.memoryTypeBits, use);
  if (!type)
    return fail(ErrorCode::Unsupported, "the device has no suitable memory");
  // Some drivers would overcommit, and fail later and worse.
  if (bytesSoFar + needs.size > types[*type].heapBytes)
    return fail(ErrorCode::OutOfMemory, "at least ", bytesSoFar + needs.size,
                " bytes are needed, and the device has ",
                types[*type].heapBytes);

  VkMemoryAllocateFlagsInfo flags{
      .sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
      .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
  VkMemoryAllocateInfo info{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                            .allocationSize = needs.size,
                            .memoryTypeIndex = *type};
  if (use == MemoryUse::Kernels)
    chain(info, flags);
  return within(context.own("vkAllocateMemory", context.vk.vkAllocateMemory,
                            context.vk.vkFreeMemory, &info),
                "allocating ", needs.size, " bytes");
}

Result<> Arena::addBlock(const Context &context, MemoryUse use, uint64_t size) {
  // Vulkan does not promise that an allocation's address has our alignment.
  PUMICE_ASSIGN(buffers.emplace_back(),
                createBuffer(context, use, size + bufferAlignment));
  Region block{size, buffers.back().get()};
  PUMICE_ASSIGN(memories.emplace_back(),
                allocateMemory(context, use, block.buffer, bytes()));
  VkDeviceMemory memory = memories.back().get();
  PUMICE_TRY(PUMICE_VK(context, vkBindBufferMemory, context.device,
                       block.buffer, memory, 0));

  if (use == MemoryUse::Kernels) {
    VkBufferDeviceAddressInfo info{
        .sType = VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO,
        .buffer = block.buffer};
    block.bufferAddress =
        context.vk.vkGetBufferDeviceAddress(context.device, &info);
    block.offset = -block.bufferAddress % bufferAlignment;
  } else {
    void *mapping = nullptr;
    PUMICE_TRY(PUMICE_VK(context, vkMapMemory, context.device, memory, 0,
                         VK_WHOLE_SIZE, 0, &mapping));
    block.bufferMapping = static_cast<std::byte *>(mapping);
  }
  wholeBlocks.push_back(block);
  return {};
}

Result<Arena> Arena::allocate(const Context &context, MemoryUse use,
                              const Groups &groups, uint64_t guardBytes) {
  uint64_t limit = context.physical.info.reported.maxAllocationBytes;
  ArenaAllocator allocator(
      {preferredBlockBytes, limit - bufferAlignment, guardBytes});
  std::vector<std::pair<Region *, Placement>> placements;
  for (std::span<Region> group : groups) {
    for (Region &region : group) {
      PUMICE_ASSIGN(Placement placement, allocator.allocate(region.bytes));
      placements.emplace_back(&region, placement);
    }
  }

  Arena arena;
  for (uint64_t size : allocator.blockSizes())
    PUMICE_TRY(arena.addBlock(context, use, size));
  for (auto [region, placement] : placements)
    *region = arena.wholeBlocks[placement.block].slice(placement.offset,
                                                       region->bytes);
  return arena;
}
