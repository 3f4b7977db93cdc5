#ifndef PUMICE_RUNTIME_TRANSFER_H
#define PUMICE_RUNTIME_TRANSFER_H

// Copies between host and device outside a run, of any size. They go through
// two staging buffers, so that the host works on one while the device has the
// other.

#include "Context.h"
#include "pumice/Format/File.h"

namespace pumice {

/// Host bytes, and the region that starts with as many.
template <typename Byte>
struct Transfer {
  std::span<Byte> host;
  Region device;
};
using Upload = Transfer<const std::byte>;
using Download = Transfer<std::byte>;

// Both follow all earlier submissions, and wait until they are done.
Result<> upload(const Context &context, std::span<const Upload> uploads);
Result<> download(const Context &context, std::span<const Download> downloads);

Result<std::vector<std::vector<std::byte>>>
readRegions(const Context &context, std::span<const Region> regions);

/// Uses several cores for a large copy, since one cannot keep up with the bus.
void copyBytes(const Context &context, Bytes from, std::byte *to);

} // namespace pumice

#endif // PUMICE_RUNTIME_TRANSFER_H
