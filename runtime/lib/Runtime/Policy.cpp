#include "Policy.h"

#include "pumice/Format/ElementType.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <map>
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

static bool canPin(const DeviceInfo &device, uint32_t subgroupSize) {
  return std::has_single_bit(subgroupSize) &&
         subgroupSize >= device.minSubgroupSize &&
         subgroupSize <= device.maxSubgroupSize;
}

static uint32_t maxInvocations(const DeviceInfo &device,
                               uint32_t subgroupSize) {
  if (subgroupSize == 0)
    return device.reported.maxInvocations;
  return std::min<uint64_t>(device.reported.maxInvocations,
                            uint64_t{device.maxSubgroupsPerWorkgroup} *
                                subgroupSize);
}

Target pumice::describeTarget(const DeviceInfo &device) {
  constexpr uint32_t nvidia = 0x10de;
  Target target = device.reported;
  target.name = slug(device.name);
  if (!canPin(device, target.subgroupSize)) {
    target.subgroupSize = 0;
    target.features.erase(Feature::SubgroupShuffle);
    target.features.erase(Feature::CooperativeMatrix);
    target.features.erase(Feature::BFloat16);
    target.matrices.clear();
  }
  target.maxInvocations = maxInvocations(device, target.subgroupSize);
  if (device.isSoftware()) {
    // Keep tiles small: a software driver compiles unrolled code slowly.
    target.computeUnits = 4;
    target.maxAccumulators = 32;
    return target;
  }
  if (target.computeUnits == 0)
    target.computeUnits = Target().computeUnits;
  target.maxAccumulators = device.vendor == nvidia ? 128 : 64;
  return target;
}

Result<size_t> pumice::chooseDevice(std::span<const DeviceInfo> devices,
                                    std::string_view selector) {
  if (devices.empty())
    return fail(ErrorCode::NoDevice,
                "no Vulkan device was found; install a Vulkan 1.3 driver");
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

static Result<> checkLimit(const char *what, uint32_t needed, uint32_t limit) {
  if (needed > limit)
    return fail(ErrorCode::Unsupported, "needs ", needed, ' ', what,
                "; the device allows ", limit);
  return {};
}

Result<> pumice::checkRequirements(const DeviceInfo &device,
                                   const format::RequirementsT &requirements) {
  const Target &offered = device.reported;
  for (const std::string &name : requirements.features)
    if (auto feature = parseFeature(name); !feature || !offered.has(*feature))
      return fail(ErrorCode::Unsupported, "needs the feature ", name);
  for (const auto &matrix : requirements.matrices) {
    MatrixShape shape{matrix->m, matrix->n, matrix->k,
                      std::string(elementTypeName(matrix->operand)),
                      std::string(elementTypeName(matrix->accumulator))};
    if (std::ranges::count(offered.matrices, shape) == 0)
      return fail(ErrorCode::Unsupported, "needs ", shape.m, 'x', shape.n, 'x',
                  shape.k, " cooperative matrices of ", shape.operand, " into ",
                  shape.accumulator);
  }
  uint32_t subgroupSize = requirements.subgroup_size;
  if (subgroupSize && !canPin(device, subgroupSize))
    return fail(ErrorCode::Unsupported, "needs subgroups of ", subgroupSize);

  PUMICE_TRY(checkLimit("invocations in a workgroup", requirements.invocations,
                        maxInvocations(device, subgroupSize)));
  PUMICE_TRY(checkLimit("bytes of shared memory",
                        requirements.shared_memory_bytes,
                        offered.sharedMemoryBytes));
  PUMICE_TRY(checkLimit("bytes of push constants",
                        requirements.push_constant_bytes,
                        offered.pushConstantBytes));
  for (size_t axis = 0; axis < 3; ++axis)
    PUMICE_TRY(checkLimit("workgroups on an axis",
                          requirements.workgroups[axis],
                          offered.maxWorkgroups[axis]));
  return {};
}

Result<> pumice::checkCapabilities(const format::ProgramT &program) {
  constexpr size_t headerWords = 5;
  constexpr uint32_t opCapability = 2 << 16 | 17;
  static const std::map<uint32_t, Feature> capabilities = {
      {9, Feature::Float16},
      {10, Feature::Float64},
      {39, Feature::Int8},
      {6018, Feature::IntegerDotProduct},
      {6019, Feature::IntegerDotProduct},
      {4433, Feature::Storage16},
      {4448, Feature::Storage8},
      {5116, Feature::BFloat16},
      {6022, Feature::CooperativeMatrix}};
  for (const auto &kernel : program.kernels) {
    const std::vector<uint32_t> &words = kernel->spirv;
    for (size_t i = headerWords;
         i + 1 < words.size() && words[i] == opCapability; i += 2) {
      auto found = capabilities.find(words[i + 1]);
      if (found != capabilities.end() &&
          std::ranges::count(program.requirements->features,
                             featureName(found->second)) == 0)
        return fail(ErrorCode::InvalidModule, "kernel '", kernel->name,
                    "' uses the feature ", featureName(found->second),
                    ", which its program does not require");
    }
  }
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

std::optional<uint32_t>
pumice::chooseMemoryType(std::span<const MemoryType> types, uint32_t allowed,
                         MemoryUse use) {
  bool staging = use == MemoryUse::Staging;
  // The host reads uncached memory slowly, and memory that is both mappable
  // and device-local is often a small window.
  auto score = [&](const MemoryType &type) {
    return staging ? std::tuple(type.hostCached, !type.deviceLocal, uint64_t{0})
                   : std::tuple(true, !type.hostCoherent, type.heapBytes);
  };
  std::optional<uint32_t> best;
  for (uint32_t i = 0; i < types.size(); ++i)
    if ((allowed >> i & 1) &&
        (staging ? types[i].hostCoherent : types[i].deviceLocal) &&
        (!best || score(types[i]) > score(types[*best])))
      best = i;
  return best;
}

uint64_t pumice::elapsedTicks(uint64_t start, uint64_t end,
                              uint32_t validBits) {
  return (end - start) & (UINT64_MAX >> (64 - validBits));
}
