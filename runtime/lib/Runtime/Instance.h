#ifndef PUMICE_RUNTIME_INSTANCE_H
#define PUMICE_RUNTIME_INSTANCE_H

#include "pumice/Format/Result.h"

#include <volk.h>

#include <memory>
#include <mutex>
#include <vector>

namespace pumice {

inline constexpr const char *outOfMemoryAdvice =
    "free device memory, narrow the dimensions' bounds, or compile at a lower "
    "precision";
inline constexpr const char *lostDeviceAdvice =
    "open the device again, and load its modules again";

/// Turns a failed result into an error that names the call.
Result<> checkResult(VkResult result, const char *call);

/// As in "1.3.280".
std::string printVersion(uint32_t version);

/// Lists things by Vulkan's two calls: `query(count, items)`.
template <typename T, typename Query>
Result<std::vector<T>> enumerate(const char *call, Query query, T blank = {}) {
  uint32_t count = 0;
  PUMICE_TRY(checkResult(query(&count, nullptr), call));
  std::vector<T> items(count, blank);
  PUMICE_TRY(checkResult(query(&count, items.data()), call));
  items.resize(count);
  return items;
}

/// Puts `link` into the pNext chain of `head`.
template <typename Head, typename Link>
void chain(Head &head, Link &link) {
  link.pNext = const_cast<void *>(static_cast<const void *>(head.pNext));
  head.pNext = &link;
}

/// Owns a VkInstance, and collects what the validation layer says about it.
class Instance {
public:
  static Result<uint32_t> findLoaderVersion();
  static Result<std::shared_ptr<Instance>> create(bool validate);
  /// An application's instance, which is not destroyed.
  static Result<std::shared_ptr<Instance>> borrow(VkInstance handle);
  Instance() = default;
  Instance(const Instance &) = delete;
  Instance &operator=(const Instance &) = delete;
  ~Instance();

  VkInstance get() const { return handle; }
  /// Fails once the validation layer has said anything.
  Result<> checkValidation() const;

  /// Looks up an extension's function, which volk's shared table cannot hold.
  template <typename Function>
  Function find(const char *name) const {
    return reinterpret_cast<Function>(vkGetInstanceProcAddr(handle, name));
  }

private:
  Result<> listenToValidation();

  VkInstance handle = VK_NULL_HANDLE;
  bool owned = false;
  VkDebugUtilsMessengerEXT messenger = VK_NULL_HANDLE;
  mutable std::mutex mutex;
  std::string firstMessage;
};

} // namespace pumice

#endif // PUMICE_RUNTIME_INSTANCE_H
