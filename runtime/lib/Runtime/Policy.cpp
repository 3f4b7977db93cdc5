#include "Policy.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <utility>

using namespace pumice;

std::string_view pumice::deviceKindName(DeviceKind kind) {
  constexpr std::string_view names[] = {"discrete", "integrated", "virtual",
                                        "other", "software"};
  return names[static_cast<size_t>(kind)];
}

/// "NVIDIA H100 (80GB)" becomes "nvidia-h100-80gb".
static std::string slug(std::string_view name) {
  std::string result;
  for (unsigned char c : name) {
    if (std::isalnum(c))
      result += static_cast<char>(std::tolower(c));
    else if (!result.empty() && result.back() != '-')
      result += '-';
  }
  if (result.ends_with('-'))
    result.pop_back();
  return result;
}

bool pumice::offersSubgroups(const DeviceInfo &device, uint32_t size) {
  if (!std::has_single_bit(size))
    return false;
  return device.canPinSubgroups
             ? size >= device.minSubgroupSize && size <= device.maxSubgroupSize
             : size == device.reported.subgroupSize;
}

uint32_t pumice::countMaxInvocations(const DeviceInfo &device,
                                     uint32_t subgroupSize) {
  if (subgroupSize == 0 || !device.canPinSubgroups)
    return device.reported.maxInvocations;
  return std::min<uint64_t>(device.reported.maxInvocations,
                            uint64_t{device.maxSubgroupsPerWorkgroup} *
                                subgroupSize);
}

/// Vulkan does not say how many registers a device has, so its maker must.
static void describeRegisters(const DeviceInfo &device, Target &target) {
  constexpr uint32_t amd = 0x1002, arm = 0x13b5, broadcom = 0x14e4,
                     intel = 0x8086, nvidia = 0x10de, qualcomm = 0x5143;
  auto allow = [&](uint32_t registers, uint32_t accumulators) {
    target.registers = registers;
    target.maxAccumulators = accumulators;
  };
  // Their subgroups have one set of registers, however many lanes share it.
  if ((device.vendor == intel || device.vendor == qualcomm) &&
      device.canPinSubgroups)
    target.subgroupSize = device.minSubgroupSize;
  // Their compilers give each half of a pair of f16 an instruction of its own.
  if (device.vendor == intel || device.name.starts_with("Apple"))
    target.rates["halves_per_instruction"] = 1;

  if (device.isSoftware())
    allow(0, 32); // It compiles unrolled code slowly.
  else if (device.vendor == nvidia && !device.driver.starts_with("NVK"))
    allow(0, 128); // The cost model was fitted to what its spills cost.
  else if (device.vendor == nvidia)
    allow(255, 64);
  else if (device.vendor == amd)
    allow(256, 64);
  else if (device.vendor == arm || device.vendor == broadcom)
    allow(64, 16);
  else
    allow(128, 32);
}

Target pumice::describeTarget(const DeviceInfo &device) {
  Target target = device.reported;
  target.name = slug(device.name);
  describeRegisters(device, target);
  if (!offersSubgroups(device, target.subgroupSize)) {
    target.subgroupSize = 0;
    target.features.erase(Feature::SubgroupShuffle);
    target.features.erase(Feature::CooperativeMatrix);
    target.features.erase(Feature::BFloat16);
    target.matrices.clear();
  }
  target.maxInvocations = countMaxInvocations(device, target.subgroupSize);
  if (device.isSoftware())
    target.computeUnits = 4;
  else if (target.computeUnits == 0)
    target.computeUnits = Target().computeUnits;
  return target;
}

Result<size_t> pumice::chooseDevice(std::span<const DeviceInfo> devices,
                                    std::string_view selector) {
  if (devices.empty())
    return fail(
        ErrorCode::NoDevice,
        "no Vulkan device was found; install a driver for Vulkan 1.2 or later");
  int64_t index = INT64_MAX;
  const char *begin = selector.data(), *end = begin + selector.size();
  // A large number is part of a name, as in "RTX 4090".
  bool isIndex = std::from_chars(begin, end, index).ptr == end && index < 100;
  std::string part = slug(selector);
  auto matches = [&](size_t i) {
    if (isIndex)
      return std::cmp_equal(i, index);
    return selector.empty() ||
           (!part.empty() && slug(devices[i].name).find(part) != part.npos);
  };
  auto rank = [&](size_t i) {
    return std::pair(!devices[i].lacks.empty(), devices[i].kind);
  };

  std::optional<size_t> best;
  std::string names;
  for (size_t i = 0; i < devices.size(); ++i) {
    names += concat("\n  ", i, ": ", devices[i].name);
    if (matches(i) && (!best || rank(i) < rank(*best)))
      best = i;
  }
  if (!best)
    return fail(ErrorCode::NoDevice, "no device matches '", selector,
                "'; the devices are:", names);
  if (!devices[*best].lacks.empty())
    return fail(ErrorCode::Unsupported, "device '", devices[*best].name,
                "' lacks ", devices[*best].lacks, ", which Pumice needs");
  return *best;
}

void pumice::disableFeatures(DeviceInfo &device,
                             const std::set<Feature> &features) {
  Target &target = device.reported;
  for (Feature feature : features)
    target.features.erase(feature);
  if (!target.has(Feature::CooperativeMatrix))
    target.features.erase(Feature::BFloat16);
  // Kernels take an f64 apart as a 64-bit integer.
  if (!target.has(Feature::Int64))
    target.features.erase(Feature::Float64);
  std::erase_if(target.matrices, [&](const MatrixShape &shape) {
    auto lacks = [&](const char *type, Feature feature) {
      return (shape.operand == type || shape.accumulator == type) &&
             !target.has(feature);
    };
    return !target.has(Feature::CooperativeMatrix) ||
           lacks("f16", Feature::Float16) || lacks("bf16", Feature::BFloat16) ||
           lacks("i8", Feature::Int8) || lacks("u8", Feature::Int8);
  });
}

std::set<Feature> pumice::findBrokenFeatures(const DeviceInfo &device) {
  // lavapipe crashes on cooperative matrices unless its subgroup size is 8.
  if (device.driver.starts_with("llvmpipe") &&
      device.reported.subgroupSize != 8)
    return {Feature::CooperativeMatrix};
  return {};
}

std::optional<uint32_t>
pumice::chooseQueueFamily(std::span<const QueueFamily> families,
                          std::optional<uint32_t> only) {
  // A queue without graphics starts its work sooner.
  auto score = [&](uint32_t i) {
    return std::pair(families[i].timestampBits > 0, !families[i].graphics);
  };
  std::optional<uint32_t> best;
  for (uint32_t i = 0; i < families.size(); ++i)
    if (families[i].compute && only.value_or(i) == i &&
        (!best || score(i) > score(*best)))
      best = i;
  return best;
}

std::vector<uint32_t> pumice::rankMemoryTypes(std::span<const MemoryType> types,
                                              uint32_t allowed, MemoryUse use,
                                              DeviceKind kind) {
  bool staging = use == MemoryUse::Staging;
  // An integrated GPU reaches all memory at about one speed, and its own heap
  // may be tiny. Across a bus, running out is better than crawling.
  auto suits = [&](const MemoryType &type) {
    return type.usable &&
           (staging ? type.hostCoherent
                    : type.deviceLocal || kind == DeviceKind::Integrated);
  };
  // The host reads uncached memory slowly, and memory that is both mappable
  // and device-local is often a small window.
  auto score = [&](uint32_t i) {
    const MemoryType &type = types[i];
    return staging ? std::tuple(type.hostCached, !type.deviceLocal, uint64_t{0})
                   : std::tuple(type.deviceLocal, !type.hostCoherent,
                                type.heapBytes);
  };
  std::vector<uint32_t> ranked;
  for (uint32_t i = 0; i < types.size(); ++i)
    if ((allowed >> i & 1) && suits(types[i]))
      ranked.push_back(i);
  std::ranges::sort(ranked, [&](uint32_t a, uint32_t b) {
    return std::pair(score(a), b) > std::pair(score(b), a);
  });
  std::set<uint32_t> heaps;
  std::erase_if(
      ranked, [&](uint32_t i) { return !heaps.insert(types[i].heap).second; });
  return ranked;
}

uint64_t pumice::elapsedTicks(uint64_t start, uint64_t end,
                              uint32_t validBits) {
  return (end - start) & (UINT64_MAX >> (64 - validBits));
}
