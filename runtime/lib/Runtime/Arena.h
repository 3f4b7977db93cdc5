#ifndef PUMICE_RUNTIME_ARENA_H
#define PUMICE_RUNTIME_ARENA_H

#include "ArenaAllocator.h"
#include "Context.h"

namespace pumice {

/// Regions of these sizes, for an Arena to place.
std::vector<Region> regionsOf(std::span<const uint64_t> sizes);

/// Owns a few large allocations, divided into regions.
class Arena {
public:
  using Groups = std::vector<std::span<Region>>;

  /// Places each region, given its size.
  static Result<Arena> allocate(const Context &context, MemoryUse use,
                                const Groups &groups, uint64_t guardBytes = 0);

  std::span<const Lease> blocks() const { return leases; }
  uint64_t bytes() const;

private:
  std::vector<Lease> leases;
};

} // namespace pumice

#endif // PUMICE_RUNTIME_ARENA_H
