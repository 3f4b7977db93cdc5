#ifndef PUMICE_RUNTIME_MEMORY_H
#define PUMICE_RUNTIME_MEMORY_H

#include "VulkanContext.h"

#include <list>

namespace pumice {

/// Bytes of a buffer that someone else owns.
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
  bool operator==(const Region &) const = default;
};

/// Owns a region, which is aligned. Its Context must outlive it.
using Lease = std::shared_ptr<const Region>;

/// Allocates a context's memory. A driver is slow to allocate and may allow
/// only 4,096 allocations, so short-lived and small regions share slabs.
/// Thread-safe.
class Memory {
public:
  explicit Memory(const VulkanContext &context);
  ~Memory();

  /// An allocation of its own, which goes straight back to the driver.
  Result<Lease> allocate(MemoryUse use, uint64_t bytes);
  /// Part of a slab, which is kept for reuse when it falls idle.
  Result<Lease> borrow(MemoryUse use, uint64_t bytes);
  /// Frees the idle slabs.
  void trim();
  MemoryUsage usage() const;

private:
  using HeapBytes = std::array<std::atomic<uint64_t>, VK_MAX_MEMORY_HEAPS>;
  struct Block;
  struct Slab;

  Result<std::unique_ptr<Block>> addBlock(MemoryUse use, uint64_t bytes);
  void giveBack(std::list<Slab>::iterator slab, uint64_t offset,
                uint64_t bytes);
  void freeIdleSlabs(uint64_t bytesToKeep);

  const VulkanContext &context;
  std::mutex mutex;
  /// Bytes by MemoryUse, and then by heap.
  std::array<HeapBytes, 2> allocated{};
  /// The latest to fall idle comes first, and is the last to be freed.
  std::list<Slab> slabs;
};

} // namespace pumice

#endif // PUMICE_RUNTIME_MEMORY_H
