#ifndef PUMICE_RUNTIME_DEVICEINFO_H
#define PUMICE_RUNTIME_DEVICEINFO_H

#include "pumice/Format/Target.h"

#include <filesystem>
#include <functional>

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
  std::string name, driver, vulkanVersion;
  DeviceKind kind = DeviceKind::Other;
  uint32_t vendor = 0;
  /// The first thing that Pumice needs and the device lacks; empty if none.
  std::string lacks;
  /// Features and limits, before describeTarget applies Pumice's own policy.
  /// `computeUnits` is 0 if the driver does not say.
  Target reported;
  uint32_t minSubgroupSize = 0, maxSubgroupSize = 0;
  uint32_t maxSubgroupsPerWorkgroup = 0;
  /// Whether a kernel can choose among those sizes. If not, it gets the
  /// `reported` one.
  bool canPinSubgroups = true;
  bool hasVulkan13 = true;
  /// vulkanMemoryModelDeviceScope
  bool hasDeviceScope = true;
  /// The largest heap that kernels may use.
  uint64_t memoryBytes = 0;

  bool isSoftware() const { return kind == DeviceKind::Software; }
};

/// The device as the compiler should see it.
Target describeTarget(const DeviceInfo &device);

enum class LogLevel : uint8_t { Info, Warning };

struct DeviceOptions {
  /// An index into listDevices(), or part of a name. If empty, the best device.
  std::string selector;
  /// Runs the Khronos validation layer, and makes any message an error.
  bool validate = false;
  /// Treated as missing, for a driver that advertises one that is broken.
  std::set<Feature> disabledFeatures;
  /// Keeps built pipelines between processes. If empty, nothing is written.
  std::filesystem::path cacheFolder;
  /// Hears what was chosen and what was worked around. It is called only during
  /// calls into the runtime, on the caller's thread.
  std::function<void(LogLevel, std::string_view)> log;
  /// How long a wait polls before it sleeps, since waking takes longer than a
  /// short run. A software device is never polled: it needs the processor.
  double spinSeconds = 0.01;
};

/// Bytes that the runtime has allocated from the driver.
struct MemoryUsage {
  uint64_t device = 0, host = 0;

  bool operator==(const MemoryUsage &) const = default;
};

} // namespace pumice

#endif // PUMICE_RUNTIME_DEVICEINFO_H
