#include "Memory.h"

#include "ArenaAllocator.h"
#include "FreeRanges.h"

#include <numeric>

using namespace pumice;

static constexpr uint64_t minSlabBytes = uint64_t{4} << 20;
static constexpr uint64_t maxIdleBytes = uint64_t{256} << 20;

/// One allocation, and a buffer that covers it.
struct Memory::Block {
  explicit Block(HeapBytes &allocated) : allocated(allocated) {}
  ~Block() { allocated[heap] -= counted; }

  Result<> create(const VulkanContext &context, MemoryUse use, uint64_t bytes);
  Result<> allocate(const VulkanContext &context, MemoryUse use);
  Result<> allocateAs(const VulkanContext &context, MemoryUse use,
                      uint32_t type, uint64_t bytes);

  HeapBytes &allocated;
  uint32_t heap = 0;
  uint64_t counted = 0;
  Owned<VkDeviceMemory> memory;
  Owned<VkBuffer> buffer;
  Region whole;
};

struct Memory::Slab {
  MemoryUse use;
  std::unique_ptr<Block> block;
  FreeRanges free;
};

Result<> Memory::Block::allocate(const VulkanContext &context, MemoryUse use) {
  VkMemoryRequirements needs;
  context.vk.vkGetBufferMemoryRequirements(context.device, buffer.get(),
                                           &needs);
  std::optional<Error> first;
  for (uint32_t type :
       rankMemoryTypes(context.physical.memoryTypes, needs.memoryTypeBits, use,
                       context.physical.info.kind)) {
    Result<> result = allocateAs(context, use, type, needs.size);
    if (result)
      return PUMICE_VK(context, vkBindBufferMemory, context.device,
                       buffer.get(), memory.get(), 0);
    if (result.error().code != ErrorCode::OutOfMemory)
      return result;
    first = first.value_or(result.error());
  }
  return first ? Failure(*first)
               : fail(ErrorCode::Unsupported,
                      "the device has no suitable memory");
}

Result<> Memory::Block::allocateAs(const VulkanContext &context, MemoryUse use,
                                   uint32_t type, uint64_t bytes) {
  const MemoryType &chosen = context.physical.memoryTypes[type];
  // Refuse now, since some drivers overcommit and then fail less clearly.
  if (uint64_t total = allocated[chosen.heap] + bytes; total > chosen.heapBytes)
    return fail(ErrorCode::OutOfMemory, "at least ", total,
                " bytes are needed, and the device has ", chosen.heapBytes,
                "; ", outOfMemoryAdvice);

  VkMemoryAllocateFlagsInfo flags{
      .sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
      .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
  VkMemoryAllocateInfo info{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                            .allocationSize = bytes,
                            .memoryTypeIndex = type};
  if (use == MemoryUse::Kernels)
    chain(info, flags);
  PUMICE_ASSIGN(memory, within(context.own("vkAllocateMemory",
                                           context.vk.vkAllocateMemory,
                                           context.vk.vkFreeMemory, &info),
                               "allocating ", bytes, " bytes"));
  heap = chosen.heap;
  allocated[heap] += counted = bytes;
  return {};
}

Result<> Memory::Block::create(const VulkanContext &context, MemoryUse use,
                               uint64_t bytes) {
  // Vulkan does not promise that an allocation's address has our alignment.
  VkBufferCreateInfo info{.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                          .size = bytes + bufferAlignment,
                          .usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                                   VK_BUFFER_USAGE_TRANSFER_DST_BIT};
  if (use == MemoryUse::Kernels)
    info.usage |= VK_BUFFER_USAGE_STORAGE_BUFFER_BIT |
                  VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT;
  PUMICE_ASSIGN(buffer, PUMICE_VK_CREATE(context, Buffer, info));
  PUMICE_TRY(allocate(context, use));
  whole = {bytes, buffer.get()};

  if (use == MemoryUse::Kernels) {
    VkBufferDeviceAddressInfo query{
        .sType = VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO,
        .buffer = whole.buffer};
    whole.bufferAddress =
        context.vk.vkGetBufferDeviceAddress(context.device, &query);
    whole.offset = -whole.bufferAddress % bufferAlignment;
    return {};
  }
  void *mapping = nullptr;
  PUMICE_TRY(PUMICE_VK(context, vkMapMemory, context.device, memory.get(), 0,
                       VK_WHOLE_SIZE, 0, &mapping));
  whole.bufferMapping = static_cast<std::byte *>(mapping);
  return {};
}

Memory::Memory(const VulkanContext &context) : context(context) {}
Memory::~Memory() = default;

Result<std::unique_ptr<Memory::Block>> Memory::addBlock(MemoryUse use,
                                                        uint64_t bytes) {
  uint64_t limit = context.physical.info.reported.maxAllocationBytes;
  if (bytes > limit - bufferAlignment)
    return fail(ErrorCode::OutOfMemory, "a buffer of ", bytes,
                " bytes exceeds the device's largest allocation, ",
                limit - bufferAlignment, " bytes");
  while (true) {
    auto block = std::make_unique<Block>(allocated[static_cast<size_t>(use)]);
    Result<> created = block->create(context, use, bytes);
    if (created)
      return block;
    size_t slabCount = slabs.size();
    freeIdleSlabs(0);
    if (created.error().code != ErrorCode::OutOfMemory ||
        slabs.size() == slabCount)
      return Failure(created.error());
  }
}

Result<Lease> Memory::allocate(MemoryUse use, uint64_t bytes) {
  std::lock_guard lock(mutex);
  PUMICE_ASSIGN(std::shared_ptr<Block> block, addBlock(use, bytes));
  return Lease(block, &block->whole);
}

Result<Lease> Memory::borrow(MemoryUse use, uint64_t bytes) {
  uint64_t padded = paddedBytes(bytes);
  std::unique_lock lock(mutex);
  std::optional<uint64_t> offset;
  auto slab = std::ranges::find_if(slabs, [&](Slab &each) {
    // A small region must not keep a large slab from being freed.
    if (each.use == use &&
        each.block->whole.bytes <= std::max(minSlabBytes, 2 * padded))
      offset = each.free.take(padded);
    return offset.has_value();
  });
  if (!offset) {
    uint64_t size = std::max(minSlabBytes, padded);
    PUMICE_ASSIGN(auto block, addBlock(use, size));
    slab = slabs.insert(slabs.end(), {use, std::move(block), FreeRanges(size)});
    offset = slab->free.take(padded);
  }
  lock.unlock();
  return Lease(new Region(slab->block->whole.slice(*offset, bytes)),
               [this, slab, offset = *offset, padded](const Region *region) {
                 delete region;
                 giveBack(slab, offset, padded);
               });
}

void Memory::giveBack(std::list<Slab>::iterator slab, uint64_t offset,
                      uint64_t bytes) {
  std::lock_guard lock(mutex);
  slab->free.giveBack(offset, bytes);
  if (!slab->free.isAllFree())
    return;
  slabs.splice(slabs.begin(), slabs, slab);
  freeIdleSlabs(maxIdleBytes);
}

void Memory::freeIdleSlabs(uint64_t bytesToKeep) {
  slabs.remove_if([&](const Slab &slab) {
    if (!slab.free.isAllFree())
      return false;
    if (slab.block->whole.bytes > bytesToKeep)
      return true;
    bytesToKeep -= slab.block->whole.bytes;
    return false;
  });
}

void Memory::trim() {
  std::lock_guard lock(mutex);
  freeIdleSlabs(0);
}

MemoryUsage Memory::usage() const {
  auto total = [&](MemoryUse use) {
    const HeapBytes &heaps = allocated[static_cast<size_t>(use)];
    return std::accumulate(heaps.begin(), heaps.end(), uint64_t{0});
  };
  return {.device = total(MemoryUse::Kernels),
          .host = total(MemoryUse::Staging)};
}
