#include "PhysicalDevice.h"

#include <algorithm>

using namespace pumice;

/// Asks for one structure of properties.
template <typename Properties>
static Properties query(const PhysicalDevice &device, VkStructureType type) {
  Properties properties{type};
  VkPhysicalDeviceProperties2 head{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &properties};
  vkGetPhysicalDeviceProperties2(device.handle, &head);
  return properties;
}

static DeviceKind kindOf(VkPhysicalDeviceType type) {
  switch (type) {
  case VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU:
    return DeviceKind::Discrete;
  case VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU:
    return DeviceKind::Integrated;
  case VK_PHYSICAL_DEVICE_TYPE_VIRTUAL_GPU:
    return DeviceKind::Virtual;
  case VK_PHYSICAL_DEVICE_TYPE_CPU:
    return DeviceKind::Software;
  default:
    return DeviceKind::Other;
  }
}

/// Empty for a type that Pumice does not use.
static std::string_view nameOf(VkComponentTypeKHR type) {
  switch (type) {
  case VK_COMPONENT_TYPE_FLOAT16_KHR:
    return "f16";
  case VK_COMPONENT_TYPE_BFLOAT16_KHR:
    return "bf16";
  case VK_COMPONENT_TYPE_FLOAT32_KHR:
    return "f32";
  case VK_COMPONENT_TYPE_SINT8_KHR:
    return "i8";
  case VK_COMPONENT_TYPE_UINT8_KHR:
    return "u8";
  case VK_COMPONENT_TYPE_SINT32_KHR:
    return "i32";
  case VK_COMPONENT_TYPE_UINT32_KHR:
    return "u32";
  default:
    return {};
  }
}

static Result<Extensions> readExtensions(const PhysicalDevice &device) {
  auto list = [&](uint32_t *count, VkExtensionProperties *items) {
    return vkEnumerateDeviceExtensionProperties(device.handle, nullptr, count,
                                                items);
  };
  PUMICE_ASSIGN(auto all, enumerate<VkExtensionProperties>(
                              "vkEnumerateDeviceExtensionProperties", list));
  Extensions names;
  for (const VkExtensionProperties &extension : all)
    names.insert(extension.extensionName);
  return names;
}

static void readFeatures(PhysicalDevice &device) {
  FeatureChain features(device.extensions, device.info.hasVulkan13);
  vkGetPhysicalDeviceFeatures2(device.handle, &features.head);
  if (const char *missing = features.findMissingBaseline())
    device.info.lacks = missing;
  device.info.hasDeviceScope = features.deviceScope();
  std::set<Feature> missing = features.findMissingOptional();
  for (auto [feature, value] : features.optional())
    if (!missing.contains(feature))
      device.info.reported.features.insert(feature);
}

static void readLimits(PhysicalDevice &device,
                       const VkPhysicalDeviceLimits &limits) {
  auto v11 = query<VkPhysicalDeviceVulkan11Properties>(
      device, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES);
  auto v12 = query<VkPhysicalDeviceVulkan12Properties>(
      device, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES);

  DeviceInfo &info = device.info;
  info.driver = concat(v12.driverName, ' ', v12.driverInfo);
  device.secondsPerTick = limits.timestampPeriod * 1e-9;

  Target &target = info.reported;
  target.subgroupSize = v11.subgroupSize;
  target.maxInvocations = std::min(limits.maxComputeWorkGroupInvocations,
                                   limits.maxComputeWorkGroupSize[0]);
  target.sharedMemoryBytes = limits.maxComputeSharedMemorySize;
  target.pushConstantBytes =
      std::min(limits.maxPushConstantsSize, maxPushConstantBytes);
  target.maxWorkgroups = std::to_array(limits.maxComputeWorkGroupCount);
  target.maxAllocationBytes = v11.maxMemoryAllocationSize;
  if (info.hasVulkan13 ||
      device.extensions.contains(VK_KHR_MAINTENANCE_4_EXTENSION_NAME))
    target.maxAllocationBytes = std::min<uint64_t>(
        target.maxAllocationBytes,
        query<VkPhysicalDeviceMaintenance4Properties>(
            device, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_4_PROPERTIES)
            .maxBufferSize);
  // Without this, a conversion to f16 may truncate.
  if (!v12.shaderRoundingModeRTEFloat16)
    target.features.erase(Feature::Float16);
  if (v12.shaderSignedZeroInfNanPreserveFloat32)
    target.features.insert(Feature::FloatControls);
  if ((v11.subgroupSupportedStages & VK_SHADER_STAGE_COMPUTE_BIT) &&
      (v11.subgroupSupportedOperations & VK_SUBGROUP_FEATURE_SHUFFLE_BIT))
    target.features.insert(Feature::SubgroupShuffle);
}

static void readSubgroupSizes(PhysicalDevice &device) {
  auto sizes = query<VkPhysicalDeviceSubgroupSizeControlProperties>(
      device,
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES);
  DeviceInfo &info = device.info;
  info.minSubgroupSize = sizes.minSubgroupSize;
  info.maxSubgroupSize = sizes.maxSubgroupSize;
  info.canPinSubgroups =
      sizes.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT;
  info.maxSubgroupsPerWorkgroup = sizes.maxComputeWorkgroupSubgroups;
}

static uint32_t countComputeUnits(const PhysicalDevice &device) {
  const Extensions &extensions = device.extensions;
  if (extensions.contains(VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME))
    return query<VkPhysicalDeviceShaderSMBuiltinsPropertiesNV>(
               device,
               VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SM_BUILTINS_PROPERTIES_NV)
        .shaderSMCount;
  if (extensions.contains(VK_AMD_SHADER_CORE_PROPERTIES_EXTENSION_NAME)) {
    auto cores = query<VkPhysicalDeviceShaderCorePropertiesAMD>(
        device, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CORE_PROPERTIES_AMD);
    return cores.shaderEngineCount * cores.shaderArraysPerEngineCount *
           cores.computeUnitsPerShaderArray;
  }
  if (extensions.contains(VK_ARM_SHADER_CORE_BUILTINS_EXTENSION_NAME))
    return query<VkPhysicalDeviceShaderCoreBuiltinsPropertiesARM>(
               device,
               VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CORE_BUILTINS_PROPERTIES_ARM)
        .shaderCoreCount;
  return 0;
}

static Result<> readMatrices(const Instance &instance, PhysicalDevice &device) {
  using Shape = VkCooperativeMatrixPropertiesKHR;
  const char *call = "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR";
  auto list = [&](uint32_t *count, Shape *items) {
    return instance.find<PFN_vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR>(
        call)(device.handle, count, items);
  };
  Shape blank{VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR};
  PUMICE_ASSIGN(auto shapes, enumerate(call, list, blank));

  Target &target = device.info.reported;
  for (const Shape &shape : shapes) {
    MatrixShape matrix{shape.MSize, shape.NSize, shape.KSize,
                       std::string(nameOf(shape.AType)),
                       std::string(nameOf(shape.CType))};
    if (shape.scope == VK_SCOPE_SUBGROUP_KHR && !shape.saturatingAccumulation &&
        shape.AType == shape.BType && shape.CType == shape.ResultType &&
        !matrix.operand.empty() && !matrix.accumulator.empty() &&
        std::ranges::count(target.matrices, matrix) == 0)
      target.matrices.push_back(matrix);
  }
  return {};
}

static void readMemoryTypes(PhysicalDevice &device) {
  VkPhysicalDeviceMemoryProperties memory;
  vkGetPhysicalDeviceMemoryProperties(device.handle, &memory);
  constexpr VkMemoryPropertyFlags ordinary =
      VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT |
      VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT |
      VK_MEMORY_PROPERTY_HOST_COHERENT_BIT | VK_MEMORY_PROPERTY_HOST_CACHED_BIT;
  for (auto [flags, heap] :
       std::span(memory.memoryTypes, memory.memoryTypeCount)) {
    // Types with any other property need features that are not enabled.
    device.memoryTypes.push_back(
        {.usable = (flags & ~ordinary) == 0,
         .deviceLocal = (flags & VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT) != 0,
         .hostCoherent = (flags & VK_MEMORY_PROPERTY_HOST_COHERENT_BIT) != 0,
         .hostCached = (flags & VK_MEMORY_PROPERTY_HOST_CACHED_BIT) != 0,
         .heap = heap,
         .heapBytes = memory.memoryHeaps[heap].size});
  }
  for (uint32_t type : rankMemoryTypes(device.memoryTypes, UINT32_MAX,
                                       MemoryUse::Kernels, device.info.kind))
    device.info.memoryBytes =
        std::max(device.info.memoryBytes, device.memoryTypes[type].heapBytes);
}

static void findComputeQueue(PhysicalDevice &device,
                             std::optional<uint32_t> only) {
  uint32_t count = 0;
  vkGetPhysicalDeviceQueueFamilyProperties(device.handle, &count, nullptr);
  std::vector<VkQueueFamilyProperties> families(count);
  vkGetPhysicalDeviceQueueFamilyProperties(device.handle, &count,
                                           families.data());
  std::vector<QueueFamily> offered;
  offered.reserve(count);
  for (const VkQueueFamilyProperties &family : families)
    offered.push_back(
        {.compute = (family.queueFlags & VK_QUEUE_COMPUTE_BIT) != 0,
         .graphics = (family.queueFlags & VK_QUEUE_GRAPHICS_BIT) != 0,
         .timestampBits = family.timestampValidBits});
  std::optional<uint32_t> chosen = chooseQueueFamily(offered, only);
  if (!chosen) {
    device.info.lacks =
        only ? concat("a compute queue in family ", *only) : "a compute queue";
    return;
  }
  device.queueFamily = *chosen;
  device.timestampBits = offered[*chosen].timestampBits;
}

Result<PhysicalDevice>
pumice::readPhysicalDevice(const Instance &instance, VkPhysicalDevice handle,
                           const std::set<Feature> &disabled,
                           std::optional<uint32_t> queueFamily) {
  PhysicalDevice device{handle};
  VkPhysicalDeviceProperties properties;
  vkGetPhysicalDeviceProperties(device.handle, &properties);
  device.info.name = properties.deviceName;
  device.info.kind = kindOf(properties.deviceType);
  device.info.vendor = properties.vendorID;
  device.cacheIdentity = std::to_array(properties.pipelineCacheUUID);
  device.info.vulkanVersion = printVersion(properties.apiVersion);
  device.info.hasVulkan13 = properties.apiVersion >= VK_API_VERSION_1_3;
  if (properties.apiVersion < VK_API_VERSION_1_2) {
    device.info.lacks = "Vulkan 1.2";
    return device;
  }

  PUMICE_ASSIGN(device.extensions, readExtensions(device));
  readFeatures(device);
  if (!device.info.lacks.empty())
    return device;
  // A device with this extension must have its one feature.
  device.hasStatistics = device.extensions.contains(
      VK_KHR_PIPELINE_EXECUTABLE_PROPERTIES_EXTENSION_NAME);
  readLimits(device, properties.limits);
  readSubgroupSizes(device);
  readMemoryTypes(device);
  findComputeQueue(device, queueFamily);
  device.info.reported.computeUnits = countComputeUnits(device);
  disableFeatures(device.info, disabled);
  if (device.info.reported.has(Feature::CooperativeMatrix))
    PUMICE_TRY(readMatrices(instance, device));
  disableFeatures(device.info, findBrokenFeatures(device.info));
  return device;
}

Result<std::vector<PhysicalDevice>>
pumice::findPhysicalDevices(const Instance &instance,
                            const std::set<Feature> &disabled) {
  auto list = [&](uint32_t *count, VkPhysicalDevice *items) {
    VkResult result = vkEnumeratePhysicalDevices(instance.get(), count, items);
    if (result != VK_ERROR_INITIALIZATION_FAILED)
      return result;
    // What the loader says when drivers are installed and none has a device.
    *count = 0;
    return VK_SUCCESS;
  };
  PUMICE_ASSIGN(auto handles, enumerate<VkPhysicalDevice>(
                                  "vkEnumeratePhysicalDevices", list));
  std::vector<PhysicalDevice> devices;
  for (VkPhysicalDevice handle : handles) {
    PUMICE_ASSIGN(devices.emplace_back(),
                  readPhysicalDevice(instance, handle, disabled));
  }
  return devices;
}
