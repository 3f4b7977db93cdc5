#include "pumice/Runtime/Device.h"

#include "Context.h"
#include "Features.h"

using namespace pumice;

static std::vector<DeviceInfo> infoOf(std::span<const PhysicalDevice> devices) {
  std::vector<DeviceInfo> infos;
  for (const PhysicalDevice &device : devices)
    infos.push_back(device.info);
  return infos;
}

Result<std::vector<DeviceInfo>> pumice::listDevices() {
  PUMICE_ASSIGN(auto instance, Instance::create(/*validate=*/false));
  return findPhysicalDevices(*instance).map(infoOf);
}

Result<std::string> pumice::findLoaderVersion() {
  return Instance::findLoaderVersion().map(printVersion);
}

static Result<PhysicalDevice> choose(const Instance &instance,
                                     const DeviceOptions &options) {
  PUMICE_ASSIGN(auto devices,
                findPhysicalDevices(instance, options.disabledFeatures));
  PUMICE_ASSIGN(size_t index, chooseDevice(infoOf(devices), options.selector));
  return std::move(devices[index]);
}

Result<DeviceInfo> pumice::findDevice(const DeviceOptions &options) {
  PUMICE_ASSIGN(auto instance, Instance::create(options.validate));
  return choose(*instance, options).map(&PhysicalDevice::info);
}

static Device announce(std::shared_ptr<const Context> context) {
  const DeviceInfo &info = context->physical.info;
  context->log(LogLevel::Info, "device: ", info.name, " (", info.driver, ")");
  if (info.isSoftware())
    context->log(LogLevel::Warning, info.name,
                 " is a software device, not a GPU");
  return Device(std::move(context));
}

Result<Device> Device::open(const DeviceOptions &options) {
  PUMICE_ASSIGN(auto instance, Instance::create(options.validate));
  PUMICE_ASSIGN(PhysicalDevice physical, choose(*instance, options));
  return Context::create(instance, physical, options).map(announce);
}

Result<Device> Device::borrow(const LentDevice &lent,
                              const DeviceOptions &options) {
  PUMICE_ASSIGN(auto instance, Instance::borrow(lent.instance));
  PUMICE_ASSIGN(PhysicalDevice physical,
                readPhysicalDevice(*instance, lent.physicalDevice,
                                   options.disabledFeatures, lent.queueFamily));
  PUMICE_TRY(chooseDevice({&physical.info, 1}, ""));

  // A device has the functions of the version that its instance asked for.
  physical.info.hasVulkan13 &=
      vkGetDeviceProcAddr(lent.device, "vkCmdPipelineBarrier2") != nullptr;
  FeatureChain enabled({}, physical.info.hasVulkan13);
  enabled.copyFrom(*lent.createInfo);
  if (const char *missing = enabled.findMissingBaseline())
    return fail(ErrorCode::Unsupported, "the lent device must enable ", missing,
                ", in VkPhysicalDeviceVulkan12Features, Vulkan13Features or "
                "the structure of its extension");
  disableFeatures(physical.info, enabled.findMissingOptional());
  physical.info.hasDeviceScope = enabled.deviceScope();
  physical.hasStatistics = false;
  return Context::borrow(instance, physical, options, lent).map(announce);
}

const DeviceInfo &Device::info() const { return shared->physical.info; }
bool Device::isLost() const { return shared->lost; }
MemoryUsage Device::memoryUsage() const { return shared->memory->usage(); }
void Device::trimMemory() const { shared->memory->trim(); }
