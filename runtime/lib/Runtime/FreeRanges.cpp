#include "FreeRanges.h"

#include <algorithm>

using namespace pumice;

std::optional<uint64_t> FreeRanges::take(uint64_t bytes) {
  auto found = std::ranges::find_if(
      ranges, [&](const auto &range) { return range.second >= bytes; });
  if (found == ranges.end())
    return std::nullopt;
  auto [offset, size] = *found;
  if (size > bytes)
    ranges.emplace(offset + bytes, size - bytes);
  ranges.erase(found);
  return offset;
}

void FreeRanges::giveBack(uint64_t offset, uint64_t bytes) {
  if (auto after = ranges.extract(offset + bytes))
    bytes += after.mapped();
  auto next = ranges.lower_bound(offset);
  if (next != ranges.begin()) {
    auto &[start, size] = *std::prev(next);
    if (start + size == offset) {
      size += bytes;
      return;
    }
  }
  ranges.emplace_hint(next, offset, bytes);
}
