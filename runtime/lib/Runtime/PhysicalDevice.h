#ifndef PUMICE_RUNTIME_PHYSICALDEVICE_H
#define PUMICE_RUNTIME_PHYSICALDEVICE_H

#include "Instance.h"
#include "Policy.h"

namespace pumice {

/// Everything that the runtime asks a driver before it creates a VkDevice.
struct PhysicalDevice {
  VkPhysicalDevice handle = VK_NULL_HANDLE;
  DeviceInfo info;
  std::vector<MemoryType> memoryTypes;
  uint32_t queueFamily = 0;
  /// 0 if the queue has no timestamps.
  uint32_t timestampBits = 0;
  double secondsPerTick = 0;
  bool hasStatistics = false;
};

Result<std::vector<PhysicalDevice>>
findPhysicalDevices(const Instance &instance);

/// Vulkan's feature structures, chained, for both asking and enabling.
class FeatureChain {
public:
  FeatureChain(bool withMatrices, bool withBFloat16, bool withStatistics);
  FeatureChain(const FeatureChain &) = delete;
  FeatureChain &operator=(const FeatureChain &) = delete;

  struct Flag {
    const char *name;
    VkBool32 *value;
  };
  /// What every program may use.
  std::vector<Flag> baseline();
  /// The flags behind each feature that has to be enabled.
  std::vector<std::pair<Feature, VkBool32 *>> optional();

  VkPhysicalDeviceFeatures2 head{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2};
  std::vector<const char *> extensions;

private:
  VkPhysicalDeviceVulkan11Features v11{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES};
  VkPhysicalDeviceVulkan12Features v12{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES};
  VkPhysicalDeviceVulkan13Features v13{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES};
  VkPhysicalDeviceCooperativeMatrixFeaturesKHR matrices{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR};
  VkPhysicalDeviceShaderBfloat16FeaturesKHR bfloat16{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_BFLOAT16_FEATURES_KHR};
  VkPhysicalDevicePipelineExecutablePropertiesFeaturesKHR statistics{
      .sType =
          VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PIPELINE_EXECUTABLE_PROPERTIES_FEATURES_KHR,
      .pipelineExecutableInfo = VK_TRUE};
};

} // namespace pumice

#endif // PUMICE_RUNTIME_PHYSICALDEVICE_H
