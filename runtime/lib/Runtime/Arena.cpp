#include "Arena.h"

using namespace pumice;

/// Large enough that there are few, small enough to fit a fragmented heap.
static constexpr uint64_t preferredBlockBytes = uint64_t{1} << 30;
static constexpr uint64_t maxBorrowedBytes = uint64_t{1} << 20;

std::vector<Region> pumice::regionsOf(std::span<const uint64_t> sizes) {
  std::vector<Region> regions;
  for (uint64_t size : sizes)
    regions.push_back({size});
  return regions;
}

uint64_t Arena::bytes() const {
  uint64_t total = 0;
  for (const Lease &block : leases)
    total += block->bytes;
  return total;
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
  for (uint64_t size : allocator.blockSizes()) {
    PUMICE_ASSIGN(arena.leases.emplace_back(),
                  size <= maxBorrowedBytes
                      ? context.memory->borrow(use, size)
                      : context.memory->allocate(use, size));
  }
  for (auto [region, placement] : placements)
    *region =
        arena.leases[placement.block]->slice(placement.offset, region->bytes);
  return arena;
}
