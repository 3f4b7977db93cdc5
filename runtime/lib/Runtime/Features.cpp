#include "Features.h"

using namespace pumice;

FeatureChain::FeatureChain(bool withMatrices, bool withBFloat16,
                           bool withStatistics) {
  chain(head, v11);
  chain(head, v12);
  chain(head, v13);
  if (withMatrices) {
    chain(head, matrices);
    extensions.push_back(VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME);
  }
  if (withBFloat16) {
    chain(head, bfloat16);
    extensions.push_back(VK_KHR_SHADER_BFLOAT16_EXTENSION_NAME);
  }
  if (withStatistics) {
    chain(head, statistics);
    extensions.push_back(VK_KHR_PIPELINE_EXECUTABLE_PROPERTIES_EXTENSION_NAME);
  }
}

std::vector<FeatureChain::Flag> FeatureChain::baseline() {
  return {{"shaderInt64", &head.features.shaderInt64},
          {"bufferDeviceAddress", &v12.bufferDeviceAddress},
          {"timelineSemaphore", &v12.timelineSemaphore},
          {"vulkanMemoryModel", &v12.vulkanMemoryModel},
          {"subgroupSizeControl", &v13.subgroupSizeControl},
          {"computeFullSubgroups", &v13.computeFullSubgroups},
          {"synchronization2", &v13.synchronization2},
          {"maintenance4", &v13.maintenance4}};
}

std::vector<std::pair<Feature, VkBool32 *>> FeatureChain::optional() {
  return {{Feature::Storage8, &v12.storageBuffer8BitAccess},
          {Feature::Storage16, &v11.storageBuffer16BitAccess},
          {Feature::Float16, &v12.shaderFloat16},
          {Feature::Int8, &v12.shaderInt8},
          {Feature::IntegerDotProduct, &v13.shaderIntegerDotProduct},
          {Feature::Float64, &head.features.shaderFloat64},
          {Feature::BFloat16, &bfloat16.shaderBFloat16Type},
          {Feature::BFloat16, &bfloat16.shaderBFloat16CooperativeMatrix},
          {Feature::CooperativeMatrix, &matrices.cooperativeMatrix}};
}

void FeatureChain::copyFrom(const VkDeviceCreateInfo &info) {
  if (info.pEnabledFeatures)
    head.features = *info.pEnabledFeatures;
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
               std::tie(head, v11, v12, v13, matrices, bfloat16));
  }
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
