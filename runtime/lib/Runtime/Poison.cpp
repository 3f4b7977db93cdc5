#include "Poison.h"

#include "Commands.h"
#include "Transfer.h"

#include <algorithm>

using namespace pumice;

/// Also a NaN in every float type, but not the poison's, so that writing a
/// value computed from poison still shows.
static constexpr auto pattern = [] {
  std::array<std::byte, guardBytes> bytes{};
  for (size_t i = 0; i < bytes.size(); ++i)
    bytes[i] = i % 2 ? std::byte{0x7f} : std::byte{0xf5};
  return bytes;
}();

Result<> pumice::poison(const Context &context, const Arena &arena) {
  return executeOnce(context,
                     [&](Encoder &encoder) { encoder.fill(arena, 0xff); });
}

void Guards::surround(const Region &region, const std::string &name) {
  guards.push_back(region.slice(-guardBytes, guardBytes));
  places.push_back("before the start of " + name);
  guards.push_back(region.slice(region.bytes, guardBytes));
  places.push_back("past the end of " + name);
}

void Guards::surround(std::span<const Region> regions, std::string_view kind) {
  for (size_t i = 0; i < regions.size(); ++i)
    surround(regions[i], concat(kind, ' ', i));
}

Result<> Guards::write(const Context &context) const {
  std::vector<Upload> uploads;
  uploads.reserve(guards.size());
  for (const Region &guard : guards)
    uploads.push_back({pattern, guard});
  return upload(context, uploads);
}

Result<> Guards::check(const Context &context) const {
  PUMICE_ASSIGN(auto contents, readRegions(context, guards));
  for (size_t i = 0; i < guards.size(); ++i)
    if (!std::ranges::equal(contents[i], pattern))
      return fail(ErrorCode::Validation, "a kernel wrote ", places[i]);
  return {};
}
