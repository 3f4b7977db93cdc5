#ifndef PUMICE_DIALECT_KERNEL_TRANSFORMS_RANGESET_H
#define PUMICE_DIALECT_KERNEL_TRANSFORMS_RANGESET_H

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>

namespace mlir::pumice::kernel {

/// A set of bytes, as half-open ranges that merge when they touch.
class RangeSet {
public:
  void insert(int64_t begin, int64_t end) {
    if (begin == end)
      return;
    auto range = beginByEnd.lower_bound(begin);
    while (range != beginByEnd.end() && range->second <= end) {
      begin = std::min(begin, range->second);
      end = std::max(end, range->first);
      range = beginByEnd.erase(range);
    }
    beginByEnd.emplace_hint(range, end, begin);
  }

  /// The end of the first range that shares a byte with this one.
  std::optional<int64_t> findOverlap(int64_t begin, int64_t end) const {
    auto range = beginByEnd.upper_bound(begin);
    if (begin == end || range == beginByEnd.end() || range->second >= end)
      return std::nullopt;
    return range->first;
  }

  /// One past the highest byte; 0 if there is none.
  int64_t getEnd() const {
    return beginByEnd.empty() ? 0 : beginByEnd.rbegin()->first;
  }

private:
  std::map<int64_t, int64_t> beginByEnd;
};

} // namespace mlir::pumice::kernel

#endif // PUMICE_DIALECT_KERNEL_TRANSFORMS_RANGESET_H
