#ifndef PUMICE_RUNTIME_ARENA_H
#define PUMICE_RUNTIME_ARENA_H

#include "ArenaAllocator.h"
#include "Context.h"

namespace pumice {

/// Bytes of an Arena, which must outlive it.
struct Region {
  uint64_t bytes = 0;
  VkBuffer buffer = VK_NULL_HANDLE;
  uint64_t offset = 0;
  /// Of the buffer: its address if it is for kernels, its mapping if not.
  VkDeviceAddress bufferAddress = 0;
  std::byte *bufferMapping = nullptr;

  VkDeviceAddress address() const { return bufferAddress + offset; }
  std::span<std::byte> host() const { return {bufferMapping + offset, bytes}; }
  Region slice(uint64_t start, uint64_t size) const {
    return {size, buffer, offset + start, bufferAddress, bufferMapping};
  }
};

/// Regions of these sizes, for an Arena to place.
std::vector<Region> regionsOf(std::span<const uint64_t> sizes);

/// Owns a few large allocations, divided into regions.
class Arena {
public:
  using Groups = std::vector<std::span<Region>>;

  /// Places each region, given its size.
  static Result<Arena> allocate(const Context &context, MemoryUse use,
                                const Groups &groups, uint64_t guardBytes = 0);

  /// Each allocation, whole.
  std::span<const Region> blocks() const { return wholeBlocks; }
  uint64_t bytes() const;

private:
  Result<> addBlock(const Context &context, MemoryUse use, uint64_t size);

  std::vector<Owned<VkDeviceMemory>> memories;
  std::vector<Owned<VkBuffer>> buffers;
  std::vector<Region> wholeBlocks;
};

} // namespace pumice

#endif // PUMICE_RUNTIME_ARENA_H
