#ifndef PUMICE_RUNTIME_DEVICE_H
#define PUMICE_RUNTIME_DEVICE_H

#include "pumice/Runtime/DeviceInfo.h"

#include <memory>

namespace pumice {

/// Every device of every driver, usable or not.
Result<std::vector<DeviceInfo>> listDevices();

/// The version of Vulkan that the system's loader supports.
Result<std::string> findLoaderVersion();

/// The device that Device::open would choose, without the cost of opening it.
Result<DeviceInfo> findDevice(const DeviceOptions &options = {});

class Context;
struct LentDevice;

/// A shared handle to a device. Any thread may use it. Modules, sessions and
/// tensors keep their device open.
class Device {
public:
  static Result<Device> open(const DeviceOptions &options = {});
  /// Uses an application's device. Ignores `selector` and `validate`.
  static Result<Device> borrow(const LentDevice &lent,
                               const DeviceOptions &options);
  explicit Device(std::shared_ptr<const Context> context)
      : shared(std::move(context)) {}

  /// Without the features that are disabled.
  const DeviceInfo &info() const;
  /// `describeTarget`, plus the lane layouts, which it measures on the device.
  Target measureTarget() const;
  /// Whether a call has found the device lost. It must then be opened again.
  bool isLost() const;
  MemoryUsage memoryUsage() const;
  /// Gives the driver back the memory that released tensors left for reuse.
  void trimMemory() const;

  const std::shared_ptr<const Context> &context() const { return shared; }
  bool operator==(const Device &) const = default;

private:
  std::shared_ptr<const Context> shared;
};

} // namespace pumice

#endif // PUMICE_RUNTIME_DEVICE_H
