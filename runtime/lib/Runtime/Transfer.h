#ifndef PUMICE_RUNTIME_TRANSFER_H
#define PUMICE_RUNTIME_TRANSFER_H

// Copies between host and device outside a run: at load, and for checking.

#include "Arena.h"
#include "pumice/Format/File.h"

namespace pumice {

/// Gathers writes to device memory in a staging buffer of bounded size.
class Uploader {
public:
  /// `expectedBytes` only sizes the buffer.
  static Result<Uploader> create(const Context &context,
                                 uint64_t expectedBytes);

  /// Copies `bytes` to the start of `to`, by the end of the next flush().
  Result<> write(Bytes bytes, Region to);
  Result<> flush();

private:
  const Context *context = nullptr;
  Arena arena;
  Region staging;
  uint64_t used = 0;
  std::vector<std::pair<Region, Region>> copies;
};

/// The contents of regions that are small enough to stage all at once.
Result<std::vector<std::vector<std::byte>>>
download(const Context &context, std::span<const Region> regions);

} // namespace pumice

#endif // PUMICE_RUNTIME_TRANSFER_H
