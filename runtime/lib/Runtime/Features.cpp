#include "Features.h"

using namespace pumice;

FeatureChain::FeatureChain(const Extensions &offered, bool hasVulkan13) {
  auto add = [&](auto &link, const char *extension, bool isCore = false) {
    if (!isCore && !offered.contains(extension))
      return;
    chain(head, link);
    if (!isCore)
      extensions.push_back(extension);
  };
  chain(head, v11);
  chain(head, v12);
  add(subgroups, VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME, hasVulkan13);
  add(barriers, VK_KHR_SYNCHRONIZATION_2_EXTENSION_NAME, hasVulkan13);
  add(dotProduct, VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME,
      hasVulkan13);
  add(matrices, VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME);
  add(bfloat16, VK_KHR_SHADER_BFLOAT16_EXTENSION_NAME);
  add(statistics, VK_KHR_PIPELINE_EXECUTABLE_PROPERTIES_EXTENSION_NAME);
  // A layered driver, such as MoltenVK, must be told that its limits are known.
  // They concern only images, samplers, events and drawing.
  if (const char *subset = "VK_KHR_portability_subset";
      offered.contains(subset))
    extensions.push_back(subset);
}

std::vector<FeatureChain::Flag> FeatureChain::baseline() {
  return {{"bufferDeviceAddress", &v12.bufferDeviceAddress},
          {"timelineSemaphore", &v12.timelineSemaphore},
          {"vulkanMemoryModel", &v12.vulkanMemoryModel},
          {"subgroupSizeControl", &subgroups.subgroupSizeControl},
          {"computeFullSubgroups", &subgroups.computeFullSubgroups},
          {"synchronization2", &barriers.synchronization2}};
}

std::vector<std::pair<Feature, VkBool32 *>> FeatureChain::optional() {
  return {{Feature::Storage8, &v12.storageBuffer8BitAccess},
          {Feature::Storage16, &v11.storageBuffer16BitAccess},
          {Feature::Float16, &v12.shaderFloat16},
          {Feature::Int8, &v12.shaderInt8},
          {Feature::IntegerDotProduct, &dotProduct.shaderIntegerDotProduct},
          {Feature::Int64, &head.features.shaderInt64},
          {Feature::Float64, &head.features.shaderFloat64},
          {Feature::BFloat16, &bfloat16.shaderBFloat16Type},
          {Feature::BFloat16, &bfloat16.shaderBFloat16CooperativeMatrix},
          {Feature::CooperativeMatrix, &matrices.cooperativeMatrix}};
}

void FeatureChain::copyFrom(const VkDeviceCreateInfo &info) {
  if (info.pEnabledFeatures)
    head.features = *info.pEnabledFeatures;
  VkPhysicalDeviceVulkan13Features v13{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES};
  for (const auto *link = static_cast<const VkBaseInStructure *>(info.pNext);
       link; link = link->pNext) {
    auto copy = [&]<typename T>(T &own) {
      if (link->sType != own.sType)
        return;
      void *next = own.pNext;
      own = *reinterpret_cast<const T *>(link);
      own.pNext = next;
    };
    std::apply([&](auto &...each) { (copy(each), ...); },
               std::tie(head, v11, v12, v13, subgroups, barriers, dotProduct,
                        matrices, bfloat16));
  }
  subgroups.subgroupSizeControl |= v13.subgroupSizeControl;
  subgroups.computeFullSubgroups |= v13.computeFullSubgroups;
  barriers.synchronization2 |= v13.synchronization2;
  dotProduct.shaderIntegerDotProduct |= v13.shaderIntegerDotProduct;
}

const char *FeatureChain::findMissingBaseline() {
  for (auto [name, value] : baseline())
    if (!*value)
      return name;
  return nullptr;
}

std::set<Feature> FeatureChain::findMissingOptional() {
  std::set<Feature> missing;
  for (auto [feature, value] : optional())
    if (!*value)
      missing.insert(feature);
  return missing;
}
