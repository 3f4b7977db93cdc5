#ifndef PUMICE_TEST_FUZZ_FUZZ_H
#define PUMICE_TEST_FUZZ_FUZZ_H

// What the fuzzers share, and the heavy headers that they precompile.

#include "pumice/Format/ModuleFile.h"
#include "pumice/Runtime/Tensor.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <map>
#include <random>
#include <set>

namespace pumice::fuzz {

inline void require(bool holds, const char *property) {
  if (holds)
    return;
  std::fprintf(stderr, "does not hold: %s\n", property);
  std::abort();
}

inline std::string_view asText(Bytes input) {
  return {reinterpret_cast<const char *>(input.data()), input.size()};
}

inline bool areEqual(const TensorView &a, const TensorView &b) {
  return a.type == b.type && std::ranges::equal(a.shape, b.shape) &&
         std::ranges::equal(a.data, b.data);
}

} // namespace pumice::fuzz

/// Makes `function`, which takes Bytes, the one that libFuzzer calls.
#define PUMICE_FUZZ(function)                                                  \
  extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {    \
    function(std::as_bytes(std::span(data, size)));                            \
    return 0;                                                                  \
  }

#endif // PUMICE_TEST_FUZZ_FUZZ_H
