#ifndef PUMICE_RUNTIME_CONTEXT_H
#define PUMICE_RUNTIME_CONTEXT_H

#include "PhysicalDevice.h"

#include <map>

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

/// Owns a VkDevice with one set of features, and its queue. Thread-safe.
class Context {
public:
  static Result<std::shared_ptr<const Context>>
  create(std::shared_ptr<Instance> instance, const PhysicalDevice &physical,
         const std::set<Feature> &features);
  Context() = default;
  Context(const Context &) = delete;
  Context &operator=(const Context &) = delete;
  ~Context();

  /// Fails for a bad result, or for any message from the validation layer.
  Result<> check(VkResult result, const char *call) const;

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

  /// Submits command buffers together, and waits until they have run.
  Result<> execute(std::span<const VkCommandBuffer> commands,
                   VkFence fence) const;

  PhysicalDevice physical;
  VkDevice device = VK_NULL_HANDLE;
  VolkDeviceTable vk{};

private:
  VkResult wait(VkFence fence) const;

  std::shared_ptr<Instance> instance;
  VkQueue queue = VK_NULL_HANDLE;
  mutable std::mutex queueMutex;
};

struct Device::Impl {
  /// Modules that need the same features share a context.
  Result<std::shared_ptr<const Context>>
  contextFor(const std::set<Feature> &features);

  std::shared_ptr<Instance> instance;
  PhysicalDevice physical;
  std::mutex mutex;
  std::map<std::set<Feature>, std::shared_ptr<const Context>> contexts;
};

} // namespace pumice

/// Calls a Vulkan function of a context, giving a Result that names it.
#define PUMICE_VK(context, function, ...)                                      \
  (context).check((context).vk.function(__VA_ARGS__), #function)

/// Calls vkCreate<Type>, giving a Result<Owned<Vk<Type>>>.
#define PUMICE_VK_CREATE(context, Type, info)                                  \
  (context).own("vkCreate" #Type, (context).vk.vkCreate##Type,                 \
                (context).vk.vkDestroy##Type, &(info))

#endif // PUMICE_RUNTIME_CONTEXT_H
