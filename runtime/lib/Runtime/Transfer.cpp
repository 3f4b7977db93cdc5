#include "Transfer.h"

#include "Commands.h"

#include <algorithm>
#include <cstring>

using namespace pumice;

static constexpr uint64_t maxStagingBytes = uint64_t{16} << 20;

Result<Uploader> Uploader::create(const Context &context,
                                  uint64_t expectedBytes) {
  Uploader uploader;
  uploader.context = &context;
  uploader.staging.bytes =
      std::clamp(expectedBytes, bufferAlignment, maxStagingBytes);
  PUMICE_ASSIGN(uploader.arena, Arena::allocate(context, MemoryUse::Staging,
                                                {{&uploader.staging, 1}}));
  return uploader;
}

Result<> Uploader::write(Bytes bytes, Region to) {
  while (!bytes.empty()) {
    if (used == staging.bytes)
      PUMICE_TRY(flush());
    uint64_t size = std::min<uint64_t>(bytes.size(), staging.bytes - used);
    Region from = staging.slice(used, size);
    std::memcpy(from.host().data(), bytes.data(), size);
    copies.emplace_back(from, to);
    used += size;
    bytes = bytes.subspan(size);
    to = to.slice(size, bytes.size());
  }
  return {};
}

Result<> Uploader::flush() {
  if (copies.empty())
    return {};
  PUMICE_TRY(executeOnce(*context, [&](Encoder &encoder) {
    for (const auto &[from, to] : copies)
      encoder.copy(from, to);
  }));
  copies.clear();
  used = 0;
  return {};
}

Result<std::vector<std::vector<std::byte>>>
pumice::download(const Context &context, std::span<const Region> regions) {
  std::vector<Region> staged(regions.begin(), regions.end());
  PUMICE_ASSIGN(Arena arena,
                Arena::allocate(context, MemoryUse::Staging, {staged}));
  PUMICE_TRY(executeOnce(context, [&](Encoder &encoder) {
    for (size_t i = 0; i < regions.size(); ++i)
      encoder.copy(regions[i], staged[i]);
  }));
  std::vector<std::vector<std::byte>> contents;
  contents.reserve(staged.size());
  for (const Region &region : staged)
    contents.emplace_back(region.host().begin(), region.host().end());
  return contents;
}
