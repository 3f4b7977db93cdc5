#ifndef PUMICE_RUNTIME_DEVICETENSOR_H
#define PUMICE_RUNTIME_DEVICETENSOR_H

#include "pumice/Runtime/Device.h"
#include "pumice/Runtime/Tensor.h"

namespace pumice {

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

} // namespace pumice

#endif // PUMICE_RUNTIME_DEVICETENSOR_H
