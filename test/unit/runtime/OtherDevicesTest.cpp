// The device at hand, made to describe itself as some other would.

#include "DeviceTest.h"
#include "Interposer.h"

using namespace pumice;
using namespace pumice::test;

namespace {

/// Puts `replacement` in the place of one of volk's functions, for a scope.
template <auto &pointer>
struct Replaced {
  using Function = std::remove_reference_t<decltype(pointer)>;
  explicit Replaced(Function replacement) {
    must(listDevices());
    real = std::exchange(pointer, replacement);
  }
  ~Replaced() { pointer = real; }

  static inline Function real;
};

using Creation = Replaced<vkCreateInstance>;
using Properties = Replaced<vkGetPhysicalDeviceProperties>;
using LookUp = Replaced<vkGetDeviceProcAddr>;
using Heaps = Replaced<vkGetPhysicalDeviceMemoryProperties>;

} // namespace

static Floats addOneOn(const Device &own, const Floats &x) {
  Session session =
      must(Module::load(own, addOne().build()).and_then(Session::create));
  return must(run(session, {x}));
}

TEST(OtherDevices, Vulkan12ServesWithExtensions) {
  // The layer holds every call to the version that the instance asks for.
  Creation creation([](const VkInstanceCreateInfo *given,
                       const VkAllocationCallbacks *allocator,
                       VkInstance *instance) {
    VkApplicationInfo application = *given->pApplicationInfo;
    application.apiVersion = VK_API_VERSION_1_2;
    VkInstanceCreateInfo info = *given;
    info.pApplicationInfo = &application;
    return Creation::real(&info, allocator, instance);
  });
  Properties properties(
      [](VkPhysicalDevice handle, VkPhysicalDeviceProperties *found) {
        Properties::real(handle, found);
        found->apiVersion = VK_API_VERSION_1_2;
      });
  Device own = must(Device::open({.validate = true}));
  EXPECT_FALSE(own.info().hasVulkan13);
  EXPECT_EQ(addOneOn(own, {1, 2, 3, 4}), (Floats{2, 3, 4, 5}));
}

TEST(OtherDevices, AFullHeapSendsAnIntegratedGpuToTheNext) {
  // The device's own memory becomes a heap that is too small for a slab.
  Heaps heaps(
      [](VkPhysicalDevice handle, VkPhysicalDeviceMemoryProperties *memory) {
        Heaps::real(handle, memory);
        memory->memoryHeaps[memory->memoryHeapCount] = {1024};
        for (VkMemoryType &type : memory->memoryTypes)
          type.propertyFlags &= ~VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
        memory->memoryTypes[memory->memoryTypeCount++] = {
            VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, memory->memoryHeapCount++};
      });
  LookUp lookUp([](VkDevice device, const char *name) {
    if (name != std::string_view("vkGetBufferMemoryRequirements"))
      return LookUp::real(device, name);
    static PFN_vkGetBufferMemoryRequirements ask;
    ask = reinterpret_cast<decltype(ask)>(LookUp::real(device, name));
    decltype(ask) allowEveryType = [](VkDevice own, VkBuffer buffer,
                                      VkMemoryRequirements *needs) {
      ask(own, buffer, needs);
      needs->memoryTypeBits = UINT32_MAX;
    };
    return reinterpret_cast<PFN_vkVoidFunction>(allowEveryType);
  });
  static VkPhysicalDeviceType kind;
  Properties properties(
      [](VkPhysicalDevice handle, VkPhysicalDeviceProperties *found) {
        Properties::real(handle, found);
        found->deviceType = kind;
      });
  kind = VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU;
  EXPECT_EQ(addOneOn(must(Device::open()), {1, 2, 3, 4}), (Floats{2, 3, 4, 5}));
  kind = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
  int64_t size = 1;
  EXPECT_TRUE(failsWith(DeviceTensor::allocate(must(Device::open()),
                                               ElementType::F32, {&size, 1}),
                        "the device has 1024", ErrorCode::OutOfMemory));
}

TEST(OtherDevices, AProgramThatTheDriverCannotBuildIsPassedOver) {
  ModuleBuilder builder = addOne();
  builder.addProgram("second");
  builder.dispatch(builder.entryPlan(), "4",
                   {reads(Space::Input, 0, 4), writes(Space::Output, 0, 4)},
                   "b[i] = a[i];");
  ModuleFile file = builder.build();
  Interposer vulkan;
  Device own = must(Device::open());
  std::atomic_flag failed;
  vulkan.intercept = [&](std::string_view call) {
    return call == "vkCreateComputePipelines" && !failed.test_and_set()
               ? VK_ERROR_UNKNOWN
               : VK_SUCCESS;
  };
  Module module = must(Module::load(own, file));
  EXPECT_EQ(module.programIndex(), 1U);
  EXPECT_NE(module.passedOver()[0].reason.find("VK_ERROR_UNKNOWN"),
            std::string::npos);
}
