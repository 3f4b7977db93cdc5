#include "Interposer.h"

#include "TestSupport.h"
#include "pumice/Runtime/Device.h"

using namespace pumice::test;

static Interposer *active;

namespace {

/// `Tag` tells apart functions of the same signature.
template <int Tag, typename Function>
struct Shim;

template <int Tag, typename Return, typename... Arguments>
struct Shim<Tag, Return (*)(Arguments...)> {
  using Function = Return (*)(Arguments...);

  static Function wrap(std::string_view functionName, Function function) {
    name = functionName;
    real = function;
    return call;
  }

  static Return call(Arguments... arguments) {
    if constexpr (std::is_void_v<Return>) {
      --active->liveObjects;
      real(arguments...);
    } else {
      VkResult result =
          active->intercept ? active->intercept(name) : VK_SUCCESS;
      if (result == VK_SUCCESS)
        result = real(arguments...);
      if (result == VK_SUCCESS &&
          (name.starts_with("vkCreate") || name == "vkAllocateMemory"))
        ++active->liveObjects;
      return result;
    }
  }

  static inline std::string_view name;
  static inline Function real;
};

} // namespace

#define SHIM(function, real)                                                   \
  Shim<__COUNTER__, PFN_##function>::wrap(#function, real)

static PFN_vkQueueSubmit realSubmit;
static PFN_vkGetDeviceProcAddr realLookUp;
static std::vector<std::function<void()>> restorers;

static VkResult submitOrDrop(VkQueue queue, uint32_t count,
                             const VkSubmitInfo *given, VkFence fence) {
  VkSubmitInfo info = *given;
  if (active->dropsCommands)
    info.commandBufferCount = 0;
  return realSubmit(queue, count, &info, fence);
}

static PFN_vkVoidFunction lookUp(VkDevice device, const char *text) {
  std::string_view name = text;
  PFN_vkVoidFunction found = realLookUp(device, text);
  if (name == "vkQueueSubmit") {
    realSubmit = reinterpret_cast<PFN_vkQueueSubmit>(found);
    found = reinterpret_cast<PFN_vkVoidFunction>(submitOrDrop);
  }
#define WRAP(function)                                                         \
  if (name == #function)                                                       \
  return reinterpret_cast<PFN_vkVoidFunction>(                                 \
      SHIM(function, reinterpret_cast<PFN_##function>(found)))
  WRAP(vkAllocateCommandBuffers);
  WRAP(vkAllocateMemory);
  WRAP(vkBeginCommandBuffer);
  WRAP(vkBindBufferMemory);
  WRAP(vkCreateBuffer);
  WRAP(vkCreateCommandPool);
  WRAP(vkCreateComputePipelines);
  WRAP(vkCreatePipelineCache);
  WRAP(vkCreatePipelineLayout);
  WRAP(vkCreateQueryPool);
  WRAP(vkCreateSemaphore);
  WRAP(vkCreateShaderModule);
  WRAP(vkDestroyBuffer);
  WRAP(vkDestroyCommandPool);
  WRAP(vkDestroyDevice);
  WRAP(vkDestroyPipeline);
  WRAP(vkDestroyPipelineCache);
  WRAP(vkDestroyPipelineLayout);
  WRAP(vkDestroyQueryPool);
  WRAP(vkDestroySemaphore);
  WRAP(vkDestroyShaderModule);
  WRAP(vkEndCommandBuffer);
  WRAP(vkFreeMemory);
  WRAP(vkGetPipelineCacheData);
  WRAP(vkGetQueryPoolResults);
  WRAP(vkGetSemaphoreCounterValue);
  WRAP(vkMapMemory);
  WRAP(vkQueueSubmit);
  WRAP(vkResetCommandBuffer);
  WRAP(vkWaitSemaphores);
  return found;
}

template <typename Function>
static void replace(Function &pointer, Function replacement) {
  restorers.push_back([&pointer, real = pointer] { pointer = real; });
  pointer = replacement;
}

Interposer::Interposer() {
  // volk sets its pointers only when the first instance is made.
  if (!vkGetDeviceProcAddr)
    must(listDevices());
  active = this;
  realLookUp = vkGetDeviceProcAddr;
  replace(vkGetDeviceProcAddr, lookUp);
#define REPLACE(function) replace(function, SHIM(function, function))
  REPLACE(vkCreateDevice);
  REPLACE(vkCreateInstance);
  REPLACE(vkDestroyInstance);
  REPLACE(vkEnumerateDeviceExtensionProperties);
  REPLACE(vkEnumeratePhysicalDevices);
}

Interposer::~Interposer() {
  for (const auto &restore : restorers)
    restore();
  restorers.clear();
  EXPECT_EQ(liveObjects, 0) << "Vulkan objects were leaked";
}
