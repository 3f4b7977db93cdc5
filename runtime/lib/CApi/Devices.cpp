#include "Boundary.h"

#include "Runtime/Context.h"
#include "pumice/pumice_vulkan.h"

using namespace pumice;
using namespace pumice::capi;

static Result<DeviceOptions>
readDeviceOptions(const PumiceDeviceOptions *pointer) {
  PUMICE_ASSIGN(PumiceDeviceOptions given, readSized(pointer));
  auto text = [](const char *string) { return string ? string : ""; };
  DeviceOptions options{.selector = text(given.selector),
                        .validate = given.validate != 0,
                        .cacheFolder = parsePath(text(given.cache_folder))};
  std::istringstream list(text(given.disabled_features));
  std::vector<std::string> names;
  for (std::string name; std::getline(list >> std::ws, name, ',');)
    names.push_back(name);
  PUMICE_ASSIGN(options.disabledFeatures, parseFeatures(names));
  if (given.log)
    options.log = [given](LogLevel level, std::string_view message) {
      given.log(given.user, static_cast<PumiceLogLevel>(level),
                std::string(message).c_str());
    };
  if (given.never_spin)
    options.spinSeconds = 0;
  return options;
}

static PumiceDeviceInfo describeDevice(const DeviceInfo &device) {
  return {.size = sizeof(PumiceDeviceInfo),
          .name = device.name.c_str(),
          .driver = device.driver.c_str(),
          .lacks = device.lacks.c_str(),
          .vendor = device.vendor,
          .is_software = device.isSoftware()};
}

PumiceStatus pumice_list_devices(void (*visit)(void *,
                                               const PumiceDeviceInfo *),
                                 void *user) {
  return guard([&]() -> Result<> {
    PUMICE_TRY(require(reinterpret_cast<void *>(visit), "visit"));
    PUMICE_ASSIGN(std::vector<DeviceInfo> devices, listDevices());
    for (const DeviceInfo &device : devices) {
      PumiceDeviceInfo info = describeDevice(device);
      visit(user, &info);
    }
    return {};
  });
}

PumiceStatus pumice_device_open(const PumiceDeviceOptions *options,
                                PumiceDevice **device) {
  return create(device, [&] {
    return readDeviceOptions(options).and_then(Device::open);
  });
}

static Result<LentDevice> readLentDevice(const PumiceVulkanDevice *pointer) {
  PUMICE_ASSIGN(PumiceVulkanDevice lent, readSized(pointer));
  PUMICE_REQUIRE(lent.instance);
  PUMICE_REQUIRE(lent.physical_device);
  PUMICE_REQUIRE(lent.device);
  PUMICE_REQUIRE(lent.create_info);
  PUMICE_REQUIRE(lent.queue);
  if (!lent.lock_queue != !lent.unlock_queue)
    return fail(ErrorCode::InvalidArgument,
                "give both 'lock_queue' and 'unlock_queue', or neither");
  std::span queues(lent.create_info->pQueueCreateInfos,
                   lent.create_info->queueCreateInfoCount);
  if (std::ranges::count(queues, lent.queue_family,
                         &VkDeviceQueueCreateInfo::queueFamilyIndex) == 0)
    return fail(ErrorCode::InvalidArgument,
                "the lent device has no queue in family ", lent.queue_family);

  LentDevice device{.instance = lent.instance,
                    .physicalDevice = lent.physical_device,
                    .device = lent.device,
                    .createInfo = lent.create_info,
                    .queueFamily = static_cast<uint32_t>(lent.queue_family),
                    .queue = {lent.queue}};
  if (lent.lock_queue) {
    device.queue.lock = std::bind_front(lent.lock_queue, lent.user);
    device.queue.unlock = std::bind_front(lent.unlock_queue, lent.user);
  }
  return device;
}

PumiceStatus pumice_device_borrow(const PumiceVulkanDevice *lent,
                                  const PumiceDeviceOptions *options,
                                  PumiceDevice **device) {
  return create(device, [&]() -> Result<Device> {
    PUMICE_ASSIGN(LentDevice objects, readLentDevice(lent));
    PUMICE_ASSIGN(DeviceOptions settings, readDeviceOptions(options));
    return Device::borrow(objects, settings);
  });
}

PumiceStatus pumice_device_describe(const PumiceDevice *device,
                                    PumiceDeviceInfo *info) {
  return guard([&]() -> Result<> {
    PUMICE_REQUIRE(device);
    return writeSized(describeDevice(device->device.info()), info);
  });
}

PumiceStatus pumice_device_trim(PumiceDevice *device) {
  return guard([&]() -> Result<> {
    PUMICE_REQUIRE(device);
    device->device.trimMemory();
    return {};
  });
}

void pumice_device_release(PumiceDevice *device) { delete device; }

PumiceStatus pumice_tensor_create(PumiceDevice *device, PumiceType type,
                                  PumiceTensor **tensor) {
  return create(tensor, [&]() -> Result<DeviceTensor> {
    PUMICE_REQUIRE(device);
    PUMICE_ASSIGN(TensorType read, readType(type));
    return DeviceTensor::allocate(device->device, read.element, read.shape);
  });
}

PumiceStatus pumice_tensor_borrow(PumiceDevice *device, VkBuffer buffer,
                                  VkDeviceSize offset, VkDeviceSize bytes,
                                  PumiceType type, PumiceTensor **tensor) {
  return create(tensor, [&]() -> Result<DeviceTensor> {
    PUMICE_REQUIRE(device);
    PUMICE_REQUIRE(buffer);
    PUMICE_ASSIGN(TensorType read, readType(type));
    return DeviceTensor::borrow(device->device, {bytes, buffer, offset},
                                read.element, read.shape);
  });
}

PumiceStatus pumice_tensor_type(const PumiceTensor *tensor, PumiceType *type) {
  return guard([&]() -> Result<> {
    PUMICE_REQUIRE(tensor);
    PUMICE_REQUIRE(type);
    TensorType own = tensor->tensor.type();
    *type = writeType(own.element, own.shape);
    return {};
  });
}

PumiceStatus pumice_tensor_upload(PumiceTensor *tensor, const void *data,
                                  size_t bytes) {
  return guard([&]() -> Result<> {
    PUMICE_REQUIRE(tensor);
    PUMICE_REQUIRE(data, bytes);
    return tensor->tensor.upload({static_cast<const std::byte *>(data), bytes});
  });
}

PumiceStatus pumice_tensor_download(const PumiceTensor *tensor, void *data,
                                    size_t bytes) {
  return guard([&]() -> Result<> {
    PUMICE_REQUIRE(tensor);
    PUMICE_REQUIRE(data, bytes);
    return tensor->tensor.download({static_cast<std::byte *>(data), bytes});
  });
}

void pumice_tensor_release(PumiceTensor *tensor) { delete tensor; }
