#include "DeviceTest.h"

#include "Runtime/Context.h"
#include "Runtime/Features.h"
#include "pumice/pumice.hpp"
#include "pumice/pumice_vulkan.h"

using namespace pumice::test;
namespace v1 = pumice::v1;

namespace {

/// A device of the runtime's own stands in for the application's.
class Lending : public testing::Test {
protected:
  Lending() {
    for (auto [name, value] : features.baseline())
      *value = VK_TRUE;
    owner.vk.vkGetDeviceQueue(owner.device, queueInfo.queueFamilyIndex, 0,
                              &lent.queue);
  }

  v1::Device borrow() const {
    PumiceDevice *borrowed = nullptr;
    v1::check(pumice_device_borrow(&lent, nullptr, &borrowed));
    return v1::Device(borrowed);
  }

  const pumice::Context &owner = *device().context();
  pumice::FeatureChain features{{}, /*hasVulkan13=*/true};
  VkDeviceQueueCreateInfo queueInfo{.queueFamilyIndex =
                                        owner.physical.queueFamily};
  VkDeviceCreateInfo createInfo{.pNext = &features.head,
                                .queueCreateInfoCount = 1,
                                .pQueueCreateInfos = &queueInfo};
  std::string calls;
  PumiceVulkanDevice lent{
      .size = sizeof(lent),
      .instance = owner.instance->get(),
      .physical_device = owner.physical.handle,
      .device = owner.device,
      .create_info = &createInfo,
      .queue_family = queueInfo.queueFamilyIndex,
      .lock_queue =
          [](void *user) { *static_cast<std::string *>(user) += '('; },
      .unlock_queue =
          [](void *user) { *static_cast<std::string *>(user) += ')'; },
      .user = &calls};
};

} // namespace

TEST_F(Lending, RunsOnTheApplicationsQueueAndBuffer) {
  ModuleBuilder builder = addOne();
  builder.module.programs[0]->requirements->features = {"float64"};
  builder.addProgram("portable");
  builder.dispatch(builder.entryPlan(), "4",
                   {reads(Space::Input, 0, 4), writes(Space::Output, 0, 4)},
                   "b[i] = -a[i];");
  TemporaryFolder folder;
  must(builder.write(folder / "größe"));
  pumice::Lease buffer =
      must(owner.memory->allocate(pumice::MemoryUse::Staging, 40));
  std::span values(reinterpret_cast<float *>(buffer->host().data()), 10);
  std::ranges::copy(Floats{9, 1, 2, 3, 4, 0, 0, 0, 0, 9}, values.begin());
  {
    v1::Device borrowed = borrow();
    auto wrap = [&](uint64_t offset, uint64_t bytes) {
      int64_t shape[] = {4};
      PumiceTensor *tensor = nullptr;
      v1::check(pumice_tensor_borrow(borrowed.get(), buffer->buffer, offset,
                                     bytes, v1::makeType(PUMICE_F32, shape),
                                     &tensor));
      return v1::Tensor(tensor);
    };
    EXPECT_THROW(wrap(0, 15), v1::Exception);
    // The device has float64, but the application did not enable it.
    v1::Session session(v1::Module::load(borrowed, v1::File(folder / "größe")));
    calls.clear();
    session.run({{v1::input(wrap(4, 16))}, {v1::output(wrap(20, 20))}});
    EXPECT_EQ(calls, "()");
  }
  EXPECT_EQ(Floats(values.begin(), values.end()),
            (Floats{9, 1, 2, 3, 4, -1, -2, -3, -4, 9}));
  // The device is still the application's, and the layer saw nothing wrong.
  EXPECT_EQ(toHost(toDevice({5})), Floats{5});
}

TEST_F(Lending, TakesFeaturesFromTheStructureOfVulkan13) {
  VkPhysicalDeviceVulkan12Features v12{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES,
      .timelineSemaphore = VK_TRUE,
      .bufferDeviceAddress = VK_TRUE,
      .vulkanMemoryModel = VK_TRUE};
  VkPhysicalDeviceVulkan13Features v13{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES,
      .pNext = &v12,
      .subgroupSizeControl = VK_TRUE,
      .computeFullSubgroups = VK_TRUE,
      .synchronization2 = VK_TRUE};
  createInfo.pNext = &v13;
  EXPECT_NO_THROW(borrow());
}

TEST_F(Lending, NamesWhatTheDeviceMustEnable) {
  for (auto [name, value] : features.baseline()) {
    *value = VK_FALSE;
    EXPECT_THROW(borrow(), v1::Exception);
    EXPECT_TRUE(
        std::string(pumice_last_error())
            .starts_with(pumice::concat("the lent device must enable ", name)));
    *value = VK_TRUE;
  }
  lent.queue_family = 99;
  EXPECT_THROW(borrow(), v1::Exception);
  EXPECT_STREQ(pumice_last_error(),
               "the lent device has no queue in family 99");
}
