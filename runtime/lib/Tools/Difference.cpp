#include "pumice/Tools/Difference.h"

#include "Element.h"
#include "pumice/Runtime/Workers.h"

#include <limits>

using namespace pumice;

static constexpr size_t chunkElements = 8192;

namespace {

/// Sums in long double, so that the squares of large doubles do not overflow.
struct Squares {
  long double error = 0, reference = 0, worstError = 0;
  size_t worst = 0;

  void add(const Squares &other) {
    error += other.error;
    reference += other.reference;
    if (other.worstError > worstError)
      std::tie(worstError, worst) = std::tie(other.worstError, other.worst);
  }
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

static std::vector<double> widen(const TensorView &tensor, size_t first,
                                 size_t count) {
  std::vector<double> values(count);
  visitType(tensor.type, [&]<typename T>(T) {
    if constexpr (std::is_same_v<T, _Float16>) {
      const std::vector<float> &halves = halfValues();
      for (size_t i = 0; i < count; ++i)
        values[i] = halves[loadElement<uint16_t>(tensor.data, first + i)];
    } else {
      for (size_t i = 0; i < count; ++i)
        values[i] = static_cast<double>(loadElement<T>(tensor.data, first + i));
    }
  });
  return values;
}

static Squares compareElements(long double got, long double want,
                               size_t index) {
  if (std::isfinite(got) && std::isfinite(want)) {
    long double error = (got - want) * (got - want);
    return {error, want * want, error, index};
  }
  if (got == want || (std::isnan(got) && std::isnan(want)))
    return {};
  constexpr auto infinity = std::numeric_limits<long double>::infinity();
  return {infinity, 0, infinity, index};
}

Difference pumice::measureDifference(const TensorView &found,
                                     const TensorView &reference) {
  size_t count = found.elementCount();
  std::vector<Squares> chunks((count + chunkElements - 1) / chunkElements);
  Workers().forEach(chunks.size(), [&](size_t chunk) {
    size_t first = chunk * chunkElements;
    size_t size = std::min(chunkElements, count - first);
    std::vector<double> got = widen(found, first, size),
                        want = widen(reference, first, size);
    Squares sums;
    for (size_t i = 0; i < size; ++i)
      sums.add(compareElements(got[i], want[i], first + i));
    chunks[chunk] = sums;
  });
  Squares total;
  for (const Squares &chunk : chunks)
    total.add(chunk);
  long double scale = total.reference > 0 ? total.reference : 1;
  return {static_cast<double>(std::sqrt(total.error / scale)), total.worst};
}

static std::string printPosition(std::span<const int64_t> shape, size_t index) {
  std::string text;
  for (size_t axis = shape.size(); axis-- > 0; index /= shape[axis])
    text = concat(axis ? ", " : "", index % shape[axis], text);
  return '[' + text + ']';
}

Result<double> pumice::compareTensors(const TensorView &found,
                                      const TensorView &expected,
                                      double tolerance) {
  // A reference may be kept in a wider float type.
  bool floats = isFloat(found.type) && isFloat(expected.type);
  if (!std::ranges::equal(found.shape, expected.shape) ||
      (!floats && found.type != expected.type))
    return fail(ErrorCode::InvalidArgument, "expected ",
                printType(expected.type, expected.shape), ", found ",
                printType(found.type, found.shape));
  auto differs = [&](size_t i, const auto &...summary) {
    return fail(ErrorCode::InvalidArgument, summary..., "at ",
                printPosition(found.shape, i), " expected ",
                printElement(expected, i), ", found ", printElement(found, i));
  };
  if (!floats) {
    auto first = std::ranges::mismatch(found.data, expected.data).in1;
    if (first != found.data.end())
      return differs((first - found.data.begin()) / elementBytes(found.type));
    return 0;
  }
  auto [error, worst] = measureDifference(found, expected);
  if (std::isinf(error))
    return differs(worst);
  if (error > tolerance)
    return differs(worst, "the relative error is ", error, ", over ", tolerance,
                   "; ");
  return error;
}
