#include "pumice/Runtime/Device.h"

#include "Context.h"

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

Result<Device> Device::open(const DeviceOptions &options) {
  auto impl = std::make_shared<Impl>();
  PUMICE_ASSIGN(impl->instance, Instance::create(options.validate));
  PUMICE_ASSIGN(auto devices, findPhysicalDevices(*impl->instance));
  PUMICE_ASSIGN(size_t index, chooseDevice(infoOf(devices), options.selector));
  impl->physical = std::move(devices[index]);
  return Device(std::move(impl));
}

const DeviceInfo &Device::info() const { return impl->physical.info; }

Result<std::shared_ptr<const Context>>
Device::Impl::contextFor(const std::set<Feature> &features) {
  std::lock_guard lock(mutex);
  std::shared_ptr<const Context> &context = contexts[features];
  if (!context) {
    PUMICE_ASSIGN(context, Context::create(instance, physical, features));
  }
  return context;
}
