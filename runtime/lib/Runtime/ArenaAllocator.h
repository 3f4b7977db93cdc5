#ifndef PUMICE_RUNTIME_ARENAALLOCATOR_H
#define PUMICE_RUNTIME_ARENAALLOCATOR_H

#include "pumice/Format/Size.h"

#include <algorithm>
#include <span>
#include <vector>

namespace pumice {

/// Every buffer starts on a multiple of this, and is padded to one.
inline constexpr uint64_t bufferAlignment = 256;

/// Even an empty buffer gets an address of its own.
constexpr uint64_t paddedBytes(uint64_t bytes) {
  return alignUp(std::max<uint64_t>(bytes, 1), bufferAlignment);
}

struct ArenaLimits {
  /// Buffers share a block up to this size. A larger one gets its own.
  uint64_t preferredBlockBytes;
  uint64_t maxBlockBytes;
  /// Unused bytes before and after each buffer; a multiple of the alignment.
  uint64_t guardBytes = 0;
};

struct Placement {
  size_t block;
  uint64_t offset;

  bool operator==(const Placement &) const = default;
};

/// Places buffers that live and die together in a few large blocks. It only
/// does the arithmetic: blocks are allocated afterwards, at their exact sizes.
class ArenaAllocator {
public:
  explicit ArenaAllocator(ArenaLimits limits) : limits(limits) {}

  Result<Placement> allocate(uint64_t bytes);
  std::span<const uint64_t> blockSizes() const { return blocks; }

private:
  ArenaLimits limits;
  std::vector<uint64_t> blocks;
};

} // namespace pumice

#endif // PUMICE_RUNTIME_ARENAALLOCATOR_H
