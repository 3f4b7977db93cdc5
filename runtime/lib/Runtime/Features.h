#ifndef PUMICE_RUNTIME_FEATURES_H
#define PUMICE_RUNTIME_FEATURES_H

#include "Instance.h"
#include "pumice/Format/Target.h"

namespace pumice {

using Extensions = std::set<std::string>;

/// Vulkan's feature structures, chained, for both asking and enabling.
class FeatureChain {
public:
  /// Chains the structures that a device with these extensions knows.
  FeatureChain(const Extensions &offered, bool hasVulkan13);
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

  /// What the atomics of custom shaders need.
  VkBool32 &deviceScope() { return v12.vulkanMemoryModelDeviceScope; }

  /// Takes the flags that a device was created with.
  void copyFrom(const VkDeviceCreateInfo &info);
  /// The name of the first flag that is not set, if any.
  const char *findMissingBaseline();
  /// A feature counts only if all of its flags are set.
  std::set<Feature> findMissingOptional();

  VkPhysicalDeviceFeatures2 head{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2};
  std::vector<const char *> extensions;

private:
  VkPhysicalDeviceVulkan11Features v11{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES};
  VkPhysicalDeviceVulkan12Features v12{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES};
  VkPhysicalDeviceSubgroupSizeControlFeatures subgroups{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES};
  VkPhysicalDeviceSynchronization2Features barriers{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SYNCHRONIZATION_2_FEATURES};
  VkPhysicalDeviceShaderIntegerDotProductFeatures dotProduct{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_FEATURES};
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

#endif // PUMICE_RUNTIME_FEATURES_H
