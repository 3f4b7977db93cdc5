#include "ArenaAllocator.h"

using namespace pumice;

Result<Placement> ArenaAllocator::allocate(uint64_t bytes) {
  uint64_t footprint = paddedBytes(bytes) + 2 * limits.guardBytes;
  if (bytes > maxBufferBytes || footprint > limits.maxBlockBytes)
    return fail(ErrorCode::OutOfMemory, "a buffer of ", bytes,
                " bytes exceeds the device's largest allocation, ",
                limits.maxBlockBytes, " bytes");

  uint64_t capacity =
      std::min(limits.preferredBlockBytes, limits.maxBlockBytes);
  auto block = std::ranges::find_if(
      blocks, [&](uint64_t used) { return used + footprint <= capacity; });
  if (block == blocks.end())
    block = blocks.insert(block, 0);
  Placement placement{static_cast<size_t>(block - blocks.begin()),
                      *block + limits.guardBytes};
  *block += footprint;
  return placement;
}
