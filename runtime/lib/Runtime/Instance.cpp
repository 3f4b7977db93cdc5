#include "Instance.h"

#include <algorithm>
#include <atomic>

using namespace pumice;

Result<> pumice::checkResult(VkResult result, const char *call) {
  if (result >= VK_SUCCESS)
    return {};
  const char *freeHost = "free some host memory";
  const char *update = "update the driver, or disable optional features";
#define PUMICE_CASE(name, code, advice)                                        \
  case name:                                                                   \
    return fail(ErrorCode::code, call, " failed with " #name "; ", advice)
  switch (result) {
    PUMICE_CASE(VK_ERROR_OUT_OF_HOST_MEMORY, OutOfMemory, freeHost);
    PUMICE_CASE(VK_ERROR_MEMORY_MAP_FAILED, OutOfMemory, freeHost);
    PUMICE_CASE(VK_ERROR_OUT_OF_DEVICE_MEMORY, OutOfMemory, outOfMemoryAdvice);
    PUMICE_CASE(VK_ERROR_TOO_MANY_OBJECTS, OutOfMemory,
                "release some devices, modules, sessions or tensors");
    PUMICE_CASE(VK_ERROR_DEVICE_LOST, DeviceLost, lostDeviceAdvice);
    PUMICE_CASE(VK_ERROR_INCOMPATIBLE_DRIVER, NoDevice,
                "install a driver for Vulkan 1.2 or later");
    PUMICE_CASE(VK_ERROR_LAYER_NOT_PRESENT, Validation,
                "install VK_LAYER_KHRONOS_validation");
    PUMICE_CASE(VK_ERROR_EXTENSION_NOT_PRESENT, Unsupported, update);
    PUMICE_CASE(VK_ERROR_FEATURE_NOT_PRESENT, Unsupported, update);
    PUMICE_CASE(VK_ERROR_INITIALIZATION_FAILED, Vulkan,
                "check that the driver is installed and can reach its device");
    PUMICE_CASE(VK_ERROR_UNKNOWN, Vulkan, update);
  default:
    return fail(ErrorCode::Vulkan, call, " failed with VkResult ", result, "; ",
                update);
  }
#undef PUMICE_CASE
}

static Result<> openLoader() {
  static const VkResult loader = volkInitialize();
  if (loader != VK_SUCCESS)
    return fail(ErrorCode::NoDevice, "the Vulkan loader was not found; install "
                                     "it and a driver for Vulkan 1.2 or later");
  return {};
}

std::string pumice::printVersion(uint32_t version) {
  return concat(VK_API_VERSION_MAJOR(version), '.',
                VK_API_VERSION_MINOR(version), '.',
                VK_API_VERSION_PATCH(version));
}

Result<uint32_t> Instance::findLoaderVersion() {
  return openLoader().map(volkGetInstanceVersion);
}

/// Whether the loader hides layered drivers, such as MoltenVK, unless asked.
static Result<bool> hidesLayeredDrivers() {
  auto list = [](uint32_t *count, VkExtensionProperties *items) {
    return vkEnumerateInstanceExtensionProperties(nullptr, count, items);
  };
  PUMICE_ASSIGN(auto all, enumerate<VkExtensionProperties>(
                              "vkEnumerateInstanceExtensionProperties", list));
  return std::ranges::any_of(all, [](const VkExtensionProperties &extension) {
    return std::string_view(extension.extensionName) ==
           VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME;
  });
}

Result<std::shared_ptr<Instance>> Instance::borrow(VkInstance handle) {
  PUMICE_TRY(openLoader());
  // Core functions are the loader's trampolines, the same for every instance.
  static std::once_flag loaded;
  std::call_once(loaded, volkLoadInstanceOnly, handle);
  auto instance = std::make_shared<Instance>();
  instance->handle = handle;
  return instance;
}

Result<std::shared_ptr<Instance>> Instance::create(bool validate) {
  PUMICE_TRY(openLoader());
  VkApplicationInfo application{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                .pEngineName = "Pumice",
                                .apiVersion = VK_API_VERSION_1_3};
  VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                            .pApplicationInfo = &application};

  std::vector<const char *> extensions;
  PUMICE_ASSIGN(bool mustAsk, hidesLayeredDrivers());
  if (mustAsk) {
    info.flags = VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR;
    extensions.push_back(VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME);
  }

  const char *layer = "VK_LAYER_KHRONOS_validation";
  const auto hazards =
      VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT;
  // The layer's cache is one file, which concurrent processes would race on.
  const auto cache = VK_VALIDATION_FEATURE_DISABLE_SHADER_VALIDATION_CACHE_EXT;
  VkValidationFeaturesEXT features{
      .sType = VK_STRUCTURE_TYPE_VALIDATION_FEATURES_EXT,
      .enabledValidationFeatureCount = 1,
      .pEnabledValidationFeatures = &hazards,
      .disabledValidationFeatureCount = 1,
      .pDisabledValidationFeatures = &cache};
  if (validate) {
    chain(info, features);
    info.enabledLayerCount = 1;
    info.ppEnabledLayerNames = &layer;
    // Loaders as recent as Debian 12's refuse VK_EXT_layer_settings.
    extensions.insert(extensions.end(),
                      {VK_EXT_DEBUG_UTILS_EXTENSION_NAME,
                       VK_EXT_VALIDATION_FEATURES_EXTENSION_NAME});
  }
  info.enabledExtensionCount = extensions.size();
  info.ppEnabledExtensionNames = extensions.data();

  VkInstance handle = VK_NULL_HANDLE;
  PUMICE_TRY(checkResult(vkCreateInstance(&info, nullptr, &handle),
                         "vkCreateInstance"));
  PUMICE_ASSIGN(auto instance, borrow(handle));
  // The loader unloads the drivers with the last instance, and NVIDIA's cannot
  // be loaded again many times. So the first instance is never destroyed.
  static std::atomic_flag driversAreHeld;
  instance->owned = driversAreHeld.test_and_set();
  if (validate)
    PUMICE_TRY(instance->listenToValidation());
  return instance;
}

Result<> Instance::listenToValidation() {
  auto listen = [](VkDebugUtilsMessageSeverityFlagBitsEXT,
                   VkDebugUtilsMessageTypeFlagsEXT,
                   const VkDebugUtilsMessengerCallbackDataEXT *data,
                   void *self) -> VkBool32 {
    auto &instance = *static_cast<Instance *>(self);
    std::lock_guard lock(instance.mutex);
    if (instance.firstMessage.empty())
      instance.firstMessage = data->pMessage;
    return VK_FALSE;
  };
  VkDebugUtilsMessengerCreateInfoEXT info{
      .sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
      .messageSeverity = VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT |
                         VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
      .messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT |
                     VK_DEBUG_UTILS_MESSAGE_TYPE_PERFORMANCE_BIT_EXT,
      .pfnUserCallback = listen,
      .pUserData = this};
  const char *call = "vkCreateDebugUtilsMessengerEXT";
  return checkResult(find<PFN_vkCreateDebugUtilsMessengerEXT>(call)(
                         handle, &info, nullptr, &messenger),
                     call);
}

Result<> Instance::checkValidation() const {
  if (!messenger)
    return {};
  std::lock_guard lock(mutex);
  if (firstMessage.empty())
    return {};
  return fail(ErrorCode::Validation, "validation layer: ", firstMessage);
}

Instance::~Instance() {
  if (messenger)
    find<PFN_vkDestroyDebugUtilsMessengerEXT>(
        "vkDestroyDebugUtilsMessengerEXT")(handle, messenger, nullptr);
  if (owned)
    vkDestroyInstance(handle, nullptr);
}
