#ifndef PUMICE_RUNTIME_DEVICETENSOR_H
#define PUMICE_RUNTIME_DEVICETENSOR_H

#include "pumice/Runtime/Device.h"
#include "pumice/Runtime/Tensor.h"

#include <variant>

namespace pumice {

struct Region;
struct TensorStorage;

/// A shared handle to a dense row-major tensor in a device's memory, for any
/// session of that device to read or write. Any thread may use it. Uploads,
/// downloads and runs take effect in the order in which they were started.
class DeviceTensor {
public:
  /// The elements are undefined. Released memory is reused, so it is cheap to
  /// allocate outputs for every run.
  static Result<DeviceTensor> allocate(const Device &device, ElementType type,
                                       std::span<const int64_t> shape);
  /// A tensor at the start of part of an application's buffer.
  static Result<DeviceTensor> borrow(const Device &device, const Region &region,
                                     ElementType type,
                                     std::span<const int64_t> shape);
  static Result<DeviceTensor> copyOf(const Device &device,
                                     const TensorView &view);
  explicit DeviceTensor(std::shared_ptr<const TensorStorage> storage)
      : shared(std::move(storage)) {}

  /// Valid for as long as any handle to this tensor.
  TensorType type() const;
  /// Both copy the whole tensor, and wait for that.
  Result<> upload(Bytes from) const;
  Result<> download(std::span<std::byte> to) const;

  const TensorStorage &storage() const { return *shared; }

private:
  std::shared_ptr<const TensorStorage> shared;
};

using Input = std::variant<TensorView, DeviceTensor>;
/// Where an output goes: nowhere, to the start of host memory that is large
/// enough, or to a device tensor of exactly its type, which may be an input.
using Output = std::variant<std::monostate, std::span<std::byte>, DeviceTensor>;

} // namespace pumice

#endif // PUMICE_RUNTIME_DEVICETENSOR_H
