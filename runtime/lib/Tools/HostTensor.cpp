#include "pumice/Tools/HostTensor.h"

#include "Element.h"

#include <random>

using namespace pumice;

Result<uint64_t> pumice::countBytes(ElementType type,
                                    std::span<const int64_t> shape) {
  return makeTensorType(type, shape, maxHostTensorBytes)
      .map(&TensorType::bytes);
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
  // A sum of four uniform values is close to normal, and far quicker. Adding
  // 0.5 keeps it from being zero.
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
