#include "pumice/Tools/HostTensor.h"

#include "Element.h"

#include <algorithm>
#include <random>

using namespace pumice;

Result<uint64_t> pumice::countBytes(ElementType type,
                                    std::span<const int64_t> shape) {
  if (std::ranges::any_of(shape, [](int64_t size) { return size < 0; }))
    return fail(ErrorCode::InvalidArgument, printType(type, shape),
                " has a negative size");
  if (std::ranges::count(shape, 0) != 0)
    return 0;
  uint64_t bytes = elementBytes(type);
  for (uint64_t size : shape) {
    if (size > maxHostTensorBytes / bytes)
      return fail(ErrorCode::InvalidArgument, printType(type, shape),
                  " is larger than the limit of ", maxHostTensorBytes,
                  " bytes");
    bytes *= size;
  }
  return bytes;
}

Result<HostTensor> HostTensor::zeros(ElementType type,
                                     std::vector<int64_t> shape) {
  PUMICE_ASSIGN(uint64_t bytes, countBytes(type, shape));
  return HostTensor{type, std::move(shape), std::vector<std::byte>(bytes)};
}

HostTensor HostTensor::copyOf(const TensorView &view) {
  return {view.type,
          {view.shape.begin(), view.shape.end()},
          {view.data.begin(), view.data.end()}};
}

Result<HostTensor> HostTensor::random(ElementType type,
                                      std::vector<int64_t> shape,
                                      uint64_t seed) {
  PUMICE_ASSIGN(HostTensor tensor, zeros(type, std::move(shape)));
  std::mt19937_64 generator(seed);
  // A sum of four uniform values is close to normal, and far quicker. The
  // half keeps it from zero.
  auto normal = [&] {
    auto parts = std::bit_cast<std::array<int16_t, 4>>(generator());
    double sum = parts[0] + parts[1] + parts[2] + parts[3] + 0.5;
    return sum * (std::sqrt(3.0) / 65536);
  };
  bool isByte = type == ElementType::I8 || type == ElementType::U8;
  visitType(type, [&]<typename T>(T) {
    for (size_t i = 0, end = tensor.data.size() / sizeof(T); i < end; ++i) {
      if constexpr (std::is_integral_v<T>)
        storeElement(tensor.data, i, T(isByte ? 1 + generator() % 255 : 1));
      else
        storeElement(tensor.data, i, T(normal()));
    }
  });
  return tensor;
}

static double valueAt(const TensorView &tensor, size_t index) {
  return visitType(tensor.type, [&]<typename T>(T) {
    return static_cast<double>(loadElement<T>(tensor.data, index));
  });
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

  // long double, so that the squares of large doubles do not overflow.
  long double errorSquares = 0, expectedSquares = 0, worstError = 0;
  size_t worst = 0;
  for (size_t i = 0, end = found.elementCount(); i < end; ++i) {
    long double got = valueAt(found, i), want = valueAt(expected, i);
    if (!std::isfinite(got) || !std::isfinite(want)) {
      if (got != want && !(std::isnan(got) && std::isnan(want)))
        return differs(i);
      continue;
    }
    long double error = (got - want) * (got - want);
    errorSquares += error;
    expectedSquares += want * want;
    if (error > worstError)
      std::tie(worst, worstError) = std::pair(i, error);
  }
  auto error = static_cast<double>(
      std::sqrt(errorSquares / (expectedSquares > 0 ? expectedSquares : 1)));
  if (!(error <= tolerance))
    return differs(worst, "the relative error is ", error, ", over ", tolerance,
                   "; ");
  return error;
}
