#ifndef PUMICE_FORMAT_CONTAINER_H
#define PUMICE_FORMAT_CONTAINER_H

#include "pumice/Format/File.h"

#include <array>
#include <bit>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace pumice::container {

inline constexpr std::array<char, 8> magic = {'\x89', 'P', 'U', 'M',
                                              'I',    'C', 'E', '\n'};
/// The newest version. A file is written in the oldest that can hold it.
inline constexpr uint64_t version = 2;
inline constexpr uint64_t maxHeaderBytes = uint64_t{1} << 30;
inline constexpr uint64_t sectionAlignment = 4096;
inline constexpr uint64_t weightAlignment = 256;

/// The first bytes of a file. The header follows directly.
struct Preamble {
  std::array<char, 8> magic;
  uint64_t version;
  uint64_t headerBytes;
  uint64_t weightOffset;
  uint64_t weightBytes;
  uint64_t checksum;
};
static_assert(sizeof(Preamble) == 48);
static_assert(std::endian::native == std::endian::little);

/// Covers the header and the preamble's other fields.
inline uint64_t checksum(const Preamble &preamble, Bytes header) {
  uint64_t seed = XXH3_64bits(&preamble, offsetof(Preamble, checksum));
  return XXH3_64bits_withSeed(header.data(), header.size(), seed);
}

/// The checksum of a weight, which comes in pieces.
class Hasher {
public:
  Hasher() { XXH3_64bits_reset(&state); }
  void add(Bytes bytes) {
    XXH3_64bits_update(&state, bytes.data(), bytes.size());
  }
  uint64_t digest() const { return XXH3_64bits_digest(&state); }

private:
  XXH3_state_t state{};
};

} // namespace pumice::container

#endif // PUMICE_FORMAT_CONTAINER_H
