#ifndef PUMICE_RUNTIME_DEVICE_H
#define PUMICE_RUNTIME_DEVICE_H

#include "pumice/Format/Target.h"

#include <memory>

namespace pumice {

/// In order of preference.
enum class DeviceKind : uint8_t {
  Discrete,
  Integrated,
  Virtual,
  Other,
  Software
};

std::string_view deviceKindName(DeviceKind kind);

/// What a driver reports about a device.
struct DeviceInfo {
  std::string name, driver;
  DeviceKind kind = DeviceKind::Other;
  uint32_t vendor = 0;
  /// The first thing that Pumice needs and the device lacks; empty if none.
  std::string lacks;
  /// Features and limits, before describeTarget applies Pumice's own policy.
  /// `computeUnits` is 0 if the driver does not say.
  Target reported;
  /// The subgroup sizes that a kernel can pin; 0 if it cannot.
  uint32_t minSubgroupSize = 0, maxSubgroupSize = 0;
  uint32_t maxSubgroupsPerWorkgroup = 0;

  bool isSoftware() const { return kind == DeviceKind::Software; }
};

/// The device as the compiler should see it.
Target describeTarget(const DeviceInfo &device);

/// Every device of every driver, usable or not.
Result<std::vector<DeviceInfo>> listDevices();

struct DeviceOptions {
  /// An index into listDevices(), or part of a name. If empty, the best device.
  std::string selector;
  /// Runs the Khronos validation layer, and makes any message an error.
  bool validate = false;
};

/// A shared handle to a device. Any thread may use it.
class Device {
public:
  static Result<Device> open(const DeviceOptions &options = {});

  const DeviceInfo &info() const;

private:
  friend class Module;
  struct Impl;
  explicit Device(std::shared_ptr<Impl> impl) : impl(std::move(impl)) {}

  std::shared_ptr<Impl> impl;
};

} // namespace pumice

#endif // PUMICE_RUNTIME_DEVICE_H
