#include "pumice/Tools/Difference.h"

#include "Element.h"
#include "pumice/Runtime/Parallel.h"

#include <limits>

using namespace pumice;

static constexpr size_t chunkBytes = size_t{1} << 20;

namespace {

struct Squares {
  double error = 0, reference = 0;
};

} // namespace

/// Every f16 by its bits, since a host may convert them in software.
static const std::vector<float> &halfValues() {
  static const std::vector<float> values = [] {
    std::vector<float> all(size_t{1} << 16);
    for (size_t bits = 0; bits < all.size(); ++bits)
      all[bits] = static_cast<float>(
          std::bit_cast<_Float16>(static_cast<uint16_t>(bits)));
    return all;
  }();
  return values;
}

template <typename T>
static Squares sumSquares(Bytes found, Bytes reference) {
  const float *halves = halfValues().data();
  auto load = [&](Bytes data, size_t index) -> double {
    if constexpr (std::is_same_v<T, _Float16>)
      return halves[loadElement<uint16_t>(data, index)];
    else
      return static_cast<double>(loadElement<T>(data, index));
  };
  Squares sums;
  for (size_t i = 0, end = found.size() / sizeof(T); i < end; ++i) {
    double got = load(found, i), want = load(reference, i), error = got - want;
    if (std::isfinite(error)) {
      sums.error += error * error;
      sums.reference += want * want;
    } else if (got != want && !(std::isnan(got) && std::isnan(want))) {
      return {.error = std::numeric_limits<double>::infinity()};
    }
  }
  return sums;
}

double pumice::measureDifference(const TensorView &found,
                                 const TensorView &reference) {
  size_t bytes = found.data.size();
  if (bytes == 0 ||
      std::memcmp(found.data.data(), reference.data.data(), bytes) == 0)
    return 0;
  std::vector<Squares> chunks((bytes + chunkBytes - 1) / chunkBytes);
  parallelFor(chunks.size(), [&](size_t i) {
    size_t start = i * chunkBytes, size = std::min(chunkBytes, bytes - start);
    chunks[i] = visitType(found.type, [&]<typename T>(T) {
      return sumSquares<T>(found.data.subspan(start, size),
                           reference.data.subspan(start, size));
    });
  });
  Squares total;
  for (const Squares &chunk : chunks) {
    total.error += chunk.error;
    total.reference += chunk.reference;
  }
  if (std::isinf(total.error))
    return total.error;
  return std::sqrt(total.error / (total.reference > 0 ? total.reference : 1));
}
