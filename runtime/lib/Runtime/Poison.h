#ifndef PUMICE_RUNTIME_POISON_H
#define PUMICE_RUNTIME_POISON_H

// The validation layer cannot see inside memory that is reached by address.
// Poison makes a read of unwritten memory show, and guards a stray write.

#include "Arena.h"

namespace pumice {

/// The room that an arena must leave around a region for its guards.
inline constexpr uint64_t guardBytes = bufferAlignment;

/// Fills an arena with bytes that are a NaN in every float type.
Result<> poison(const Context &context, const Arena &arena);

/// The bytes directly before and after some regions.
class Guards {
public:
  void surround(const Region &region, const std::string &name);
  /// Names each region by `kind` and its index.
  void surround(std::span<const Region> regions, std::string_view kind);

  Result<> write(const Context &context) const;
  /// Fails, naming the region, if a guard has changed since write().
  Result<> check(const Context &context) const;

private:
  std::vector<Region> guards;
  std::vector<std::string> places;
};

} // namespace pumice

#endif // PUMICE_RUNTIME_POISON_H
