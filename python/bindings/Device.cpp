#include "Arrays.h"
#include "pumice/Runtime/DeviceTensor.h"

#include <unistd.h>

namespace pumice::python {

using Names = std::vector<std::string>;

static DeviceOptions optionsFor(const std::string &selector,
                                const Names &disabled) {
  DeviceOptions options;
  options.selector = selector;
  options.disabledFeatures = unwrap(parseFeatures(disabled));
  return options;
}

static DeviceInfo find(const std::string &selector, const Names &disabled) {
  DeviceOptions options = optionsFor(selector, disabled);
  return withoutGil([&] { return findDevice(options); });
}

/// A forked child collects its copies of Python's objects when it exits, and
/// closing the device there would wait for threads that only the parent has.
static Device closedOnlyByThisProcess(const Device &device) {
  auto *owner = new Device(device);
  auto release = [owner, opener = getpid()](const Context *) {
    if (getpid() == opener)
      delete owner;
  };
  return Device({device.context().get(), release});
}

static Device openDevice(const std::string &selector, const Names &disabled,
                         bool validate,
                         const std::filesystem::path &cacheFolder) {
  DeviceOptions options = optionsFor(selector, disabled);
  options.validate = validate;
  options.cacheFolder = cacheFolder;
  options.log = keepLog;
  return closedOnlyByThisProcess(
      withoutGil([&] { return Device::open(options); }));
}

static ElementType typeNamed(std::string_view name) {
  if (std::optional<ElementType> type = parseElementType(name))
    return *type;
  raiseError({concat("no element type is named '", name, "'")});
}

static DeviceTensor allocate(const Device &device, std::string_view type,
                             const std::vector<int64_t> &shape) {
  return unwrap(DeviceTensor::allocate(device, typeNamed(type), shape));
}

static void upload(const DeviceTensor &tensor, nb::handle array) {
  BorrowedArray from(array);
  withoutGil([&] { return tensor.upload(from.memory()); });
}

static void download(const DeviceTensor &tensor, nb::handle array) {
  BorrowedArray to(array, forWriting);
  withoutGil([&] { return tensor.download(to.memory()); });
}

void bindDevice(nb::module_ &module) {
  nb::class_<DeviceInfo>(module, "DeviceInfo")
      .def_ro("name", &DeviceInfo::name)
      .def_ro("driver", &DeviceInfo::driver)
      .def_ro("vulkan_version", &DeviceInfo::vulkanVersion)
      .def_ro("memory_bytes", &DeviceInfo::memoryBytes)
      .def_ro("lacks", &DeviceInfo::lacks)
      .def_prop_ro("kind", [](const DeviceInfo &info) {
        return deviceKindName(info.kind);
      });
  module.def("list_devices", [] { return withoutGil(listDevices); });
  module.def("find_loader_version",
             [] { return withoutGil(findLoaderVersion); });
  module.def("find_device", find);
  nb::class_<Device>(module, "Device")
      .def_static("open", openDevice)
      .def("is_lost", &Device::isLost)
      .def("measure_target",
           [](const Device &device) {
             return withoutGil([&] {
               return Result<std::string>(printTarget(device.measureTarget()));
             });
           })
      .def("allocated_bytes",
           [](const Device &device) { return device.memoryUsage().device; });
  nb::class_<DeviceTensor>(module, "Tensor")
      .def_static("allocate", allocate)
      .def("upload", upload)
      .def("download", download);
}

} // namespace pumice::python
