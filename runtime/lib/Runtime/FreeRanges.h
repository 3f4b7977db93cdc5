#ifndef PUMICE_RUNTIME_FREERANGES_H
#define PUMICE_RUNTIME_FREERANGES_H

#include <cstdint>
#include <map>
#include <optional>

namespace pumice {

/// The unused parts of a block whose buffers come and go in any order.
class FreeRanges {
public:
  explicit FreeRanges(uint64_t bytes) : total(bytes), ranges{{0, bytes}} {}

  /// The lowest offset at which they fit. `bytes` must not be 0.
  std::optional<uint64_t> take(uint64_t bytes);
  void giveBack(uint64_t offset, uint64_t bytes);
  bool isAllFree() const {
    return !ranges.empty() && ranges.begin()->second == total;
  }

private:
  uint64_t total;
  /// Bytes by offset; neighbours are always joined.
  std::map<uint64_t, uint64_t> ranges;
};

} // namespace pumice

#endif // PUMICE_RUNTIME_FREERANGES_H
