#ifndef PUMICE_RUNTIME_VULKANCONTEXT_H
#define PUMICE_RUNTIME_VULKANCONTEXT_H

#include "PhysicalDevice.h"

#include <atomic>

namespace pumice {

template <typename Handle>
using DestroyFunction = void(VKAPI_PTR *)(VkDevice, Handle,
                                          const VkAllocationCallbacks *);

template <typename Handle>
struct Destroy {
  VkDevice device = VK_NULL_HANDLE;
  DestroyFunction<Handle> function = nullptr;
  void operator()(Handle handle) const { function(device, handle, nullptr); }
};

/// Owns an object of a VkDevice. Its Context must outlive it.
template <typename Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroy<Handle>>;

/// The part of a Context that calls Vulkan, on which its other parts rest.
struct VulkanContext {
  /// Fails for a bad result, or for any message from the validation layer.
  Result<> check(VkResult result, const char *call) const {
    if (result == VK_ERROR_DEVICE_LOST)
      lost = true;
    PUMICE_TRY(instance->checkValidation());
    return checkResult(result, call);
  }

  /// Calls `make(device, arguments..., allocator, &handle)`.
  template <typename Handle, typename Make, typename... Arguments>
  Result<Owned<Handle>> own(const char *call, Make make,
                            DestroyFunction<Handle> destroy,
                            Arguments... arguments) const {
    Handle handle = VK_NULL_HANDLE;
    VkResult result = make(device, arguments..., nullptr, &handle);
    Owned<Handle> owner(result < 0 ? nullptr : handle, {device, destroy});
    PUMICE_TRY(check(result, call));
    return owner;
  }

  template <typename... Parts>
  void log(LogLevel level, const Parts &...parts) const {
    if (options.log)
      options.log(level, concat(parts...));
  }

  const std::shared_ptr<Instance> instance;
  const PhysicalDevice physical;
  const DeviceOptions options;
  VkDevice device;
  VolkDeviceTable vk{};
  mutable std::atomic<bool> lost = false;
};

} // namespace pumice

/// Calls a Vulkan function of a context, giving a Result that names it.
#define PUMICE_VK(context, function, ...)                                      \
  (context).check((context).vk.function(__VA_ARGS__), #function)

/// Calls vkCreate<Type>, giving a Result<Owned<Vk<Type>>>.
#define PUMICE_VK_CREATE(context, Type, info)                                  \
  (context).own("vkCreate" #Type, (context).vk.vkCreate##Type,                 \
                (context).vk.vkDestroy##Type, &(info))

#endif // PUMICE_RUNTIME_VULKANCONTEXT_H
