#include "Runtime/Policy.h"
#include "ModuleBuilder.h"
#include "Runtime/Plans.h"

using namespace pumice;
using namespace pumice::test;

static DeviceInfo radeon() {
  DeviceInfo device{.name = "AMD Radeon RX 7900 (RADV)",
                    .kind = DeviceKind::Discrete,
                    .vendor = 0x1002,
                    .minSubgroupSize = 32,
                    .maxSubgroupSize = 64,
                    .maxSubgroupsPerWorkgroup = 16};
  device.reported = {.features = {Feature::Float16, Feature::SubgroupShuffle,
                                  Feature::CooperativeMatrix},
                     .matrices = {{16, 16, 16, "f16", "f32"}},
                     .subgroupSize = 64,
                     .maxInvocations = 1024,
                     .computeUnits = 96};
  return device;
}

TEST(ChooseDevice, PrefersAUsableRealGpu) {
  std::vector<DeviceInfo> devices = {
      {.name = "llvmpipe", .kind = DeviceKind::Software},
      {.name = "Old GPU",
       .kind = DeviceKind::Discrete,
       .lacks = "vulkanMemoryModel"}};
  EXPECT_EQ(must(chooseDevice(devices, "")), 0U);
  devices.push_back({.name = "Intel(R) Arc", .kind = DeviceKind::Integrated});
  EXPECT_EQ(must(chooseDevice(devices, "")), 2U);
  devices.insert(devices.end(), 2, radeon());
  EXPECT_EQ(must(chooseDevice(devices, "")), 3U);

  EXPECT_EQ(must(chooseDevice(devices, "0")), 0U);
  EXPECT_EQ(must(chooseDevice(devices, "4")), 4U);
  EXPECT_EQ(must(chooseDevice(devices, "INTEL")), 2U);
  EXPECT_EQ(must(chooseDevice(devices, "radeon-rx")), 3U);
  EXPECT_EQ(must(chooseDevice(devices, "7900")), 3U);
  EXPECT_TRUE(failsWith(chooseDevice(devices, "1"), "lacks vulkanMemoryModel",
                        ErrorCode::Unsupported));
  for (const char *selector : {"7", "nvidia", "?", "-1", "-7"})
    EXPECT_TRUE(failsWith(chooseDevice(devices, selector), "\n  0: llvmpipe",
                          ErrorCode::NoDevice))
        << selector;
  EXPECT_TRUE(failsWith(chooseDevice({}, ""), "install a driver"));
}

TEST(DescribeTarget, SizesTilesByVendorAndKind) {
  DeviceInfo device = radeon();
  Target target = describeTarget(device);
  EXPECT_EQ(target.name, "amd-radeon-rx-7900-radv");
  EXPECT_EQ(target.subgroupSize, 64U);
  EXPECT_EQ(target.computeUnits, 96U);
  EXPECT_EQ(target.maxAccumulators, 64U);

  device.vendor = 0x10de;
  device.reported.computeUnits = 0;
  EXPECT_EQ(describeTarget(device).maxAccumulators, 128U);
  EXPECT_EQ(describeTarget(device).computeUnits, Target().computeUnits);

  device.kind = DeviceKind::Software;
  EXPECT_EQ(describeTarget(device).maxAccumulators, 32U);
  EXPECT_EQ(describeTarget(device).computeUnits, 4U);
}

TEST(DescribeTarget, DropsSubgroupsOfNoKnownSize) {
  DeviceInfo device = radeon();
  device.minSubgroupSize = device.maxSubgroupSize = 0;
  Target target = describeTarget(device);
  EXPECT_EQ(target.subgroupSize, 0U);
  EXPECT_EQ(target.features, std::set{Feature::Float16});
  EXPECT_EQ(must(parseTarget(printTarget(target))), target);
}

TEST(DescribeTarget, KeepsTheOneSizeThatCannotBePinned) {
  DeviceInfo device = radeon();
  device.canPinSubgroups = false;
  EXPECT_EQ(describeTarget(device).subgroupSize, 64U);
  EXPECT_EQ(describeTarget(device).matrices.size(), 1U);
  EXPECT_FALSE(offersSubgroups(device, 32));
}

TEST(DescribeTarget, TakesSmallSubgroupsWhereTheyHaveMoreRegisters) {
  DeviceInfo device = radeon();
  device.vendor = 0x8086;
  EXPECT_EQ(describeTarget(device).subgroupSize, 32U);
  EXPECT_EQ(describeTarget(device).registers, 128U);
}

static format::ProgramT &addProgram(format::ModuleT &module, uint32_t lanes,
                                    uint32_t registers) {
  auto &program =
      *module.programs.emplace_back(std::make_unique<format::ProgramT>());
  program.name = concat(lanes, 'x', registers);
  program.requirements = std::make_unique<format::RequirementsT>();
  program.requirements->subgroup_size = lanes;
  program.requirements->workgroups = {1, 1, 1};
  program.made_for_subgroup_size = lanes;
  program.made_for_registers = registers;
  return program;
}

TEST(CheckPreference, PassesOverAProgramOnlyForOneThatSuitsAndRuns) {
  format::ModuleT module;
  addProgram(module, 32, 128);
  addProgram(module, 64, 512);
  addProgram(module, 0, 0);
  addProgram(module, 64, 128).requirements->features = {"float64"};
  EXPECT_TRUE(checkPreference(radeon(), module, 0));
  addProgram(module, 64, 256);
  for (size_t index : {0, 1})
    EXPECT_TRUE(failsWith(checkPreference(radeon(), module, index),
                          "'64x256' suits", ErrorCode::Unsupported));
  for (size_t index : {2, 4})
    EXPECT_TRUE(checkPreference(radeon(), module, index));
}

TEST(CheckRequirements, ReadsWhatKernelsAskFor) {
  constexpr uint32_t v15 = 0x10500, v16 = 0x10600, capability = 2 << 16 | 17,
                     atomicAdd = 2 << 16 | 234;
  DeviceInfo device = radeon();
  auto check = [&](uint32_t version, const std::vector<uint32_t> &code) {
    format::ModuleT module;
    format::ProgramT &program = addProgram(module, 64, 0);
    auto &kernel =
        *program.kernels.emplace_back(std::make_unique<format::KernelT>());
    kernel.spirv = {0x07230203, version, 0, 1, 0};
    kernel.spirv.insert(kernel.spirv.end(), code.begin(), code.end());
    kernel.subgroup_size = 64;
    return checkRequirements(device, program);
  };
  EXPECT_TRUE(check(v16, {atomicAdd, 0, 0, 0}));
  EXPECT_TRUE(failsWith(check(v15, {capability, 11}), "feature int64"));
  device.hasDeviceScope = false;
  EXPECT_TRUE(
      failsWith(check(v15, {atomicAdd, 0}), "vulkanMemoryModelDeviceScope"));
  EXPECT_TRUE(check(v15, {capability, 5345, atomicAdd, 0}));
  device.canPinSubgroups = false;
  EXPECT_TRUE(failsWith(check(v16, {}), "can be pinned"));
  device.hasVulkan13 = false;
  EXPECT_TRUE(failsWith(check(v16, {}), "Vulkan 1.3"));
  EXPECT_TRUE(check(v15, {}));
}

TEST(CheckRequirements, NamesWhatIsMissing) {
  auto check = [](auto change) {
    format::RequirementsT needs;
    needs.features = {"cooperative_matrix"};
    needs.matrices.push_back(std::make_unique<
                             format::MatrixShapeT>(format::MatrixShapeT{
        {}, 16, 16, 16, format::ElementType::F16, format::ElementType::F32}));
    needs.subgroup_size = 64;
    needs.invocations = 512;
    needs.workgroups = {65535, 1, 1};
    change(needs);
    return checkRequirements(radeon(), needs);
  };
  EXPECT_TRUE(check([](auto &) {}));
  EXPECT_TRUE(check([](auto &r) { r.subgroup_size = 32; }));
  EXPECT_TRUE(failsWith(check([](auto &r) { r.subgroup_size = 16; }),
                        "subgroups of 16", ErrorCode::Unsupported));
  EXPECT_TRUE(failsWith(check([](auto &r) { r.features = {"float64"}; }),
                        "feature float64"));
  EXPECT_TRUE(failsWith(check([](auto &r) { r.matrices[0]->m = 8; }),
                        "8x16x16 cooperative matrices of f16 into f32"));
  EXPECT_TRUE(failsWith(check([](auto &r) {
                          r.subgroup_size = 32;
                          r.invocations = 1024;
                        }),
                        "the device allows 512"));
  EXPECT_TRUE(failsWith(check([](auto &r) { r.push_constant_bytes = 136; }),
                        "push constants"));
  EXPECT_TRUE(failsWith(check([](auto &r) { r.workgroups[2] = 65536; }),
                        "65536 workgroups"));
}

TEST(ChooseQueueFamily, PrefersTimestampsAndThenNoGraphics) {
  QueueFamily general{.compute = true, .graphics = true, .timestampBits = 64},
      transfer{.timestampBits = 64},
      compute{.compute = true, .timestampBits = 64}, untimed{.compute = true};
  const QueueFamily all[] = {general, transfer, untimed, compute, compute};
  EXPECT_EQ(chooseQueueFamily(all, {}), 3U);
  EXPECT_EQ(chooseQueueFamily(std::span(all).first(3), {}), 0U);
  EXPECT_EQ(chooseQueueFamily(all, 2), 2U);
  EXPECT_EQ(chooseQueueFamily(all, 1), std::nullopt);
  EXPECT_EQ(chooseQueueFamily(all, 5), std::nullopt);
}

TEST(RankMemoryTypes, KeepsKernelsOnTheDeviceAndStagingCached) {
  const MemoryType types[] = {
      {.usable = false, .heap = 0, .heapBytes = 64},
      {.deviceLocal = true, .hostCoherent = true, .heap = 1, .heapBytes = 1},
      {.deviceLocal = true, .heap = 2, .heapBytes = 16},
      {.hostCoherent = true, .heap = 0, .heapBytes = 64},
      {.hostCoherent = true, .hostCached = true, .heap = 0, .heapBytes = 64}};
  using enum MemoryUse;
  using Order = std::vector<uint32_t>;
  auto rank = [&](uint32_t allowed, MemoryUse use,
                  DeviceKind kind = DeviceKind::Discrete) {
    return rankMemoryTypes(types, allowed, use, kind);
  };
  EXPECT_EQ(rank(0b11111, Kernels), (Order{2, 1}));
  EXPECT_EQ(rank(0b11011, Kernels), Order{1});
  EXPECT_EQ(rank(0b11001, Kernels), Order{});
  EXPECT_EQ(rank(0b11111, Kernels, DeviceKind::Integrated), (Order{2, 1, 3}));
  EXPECT_EQ(rank(0b11111, Staging), (Order{4, 1}));
  EXPECT_EQ(rank(0b01111, Staging), (Order{3, 1}));
  EXPECT_EQ(rank(0b00101, Staging), Order{});
}

TEST(BatchInitPlans, CountsEachTemporaryWeightOnceABatch) {
  ModuleBuilder builder = addOne();
  for (const char *name : {"resident", "first", "second"})
    builder.addWeight(name, std::vector<float>(25));
  auto read = [](format::PlanT &plan, uint32_t weight) {
    plan.dispatches.push_back(std::make_unique<format::DispatchT>());
    plan.dispatches.back()->arguments = {reads(Space::Weight, weight, 25)};
  };
  read(builder.entryPlan(), 0);
  for (uint32_t weight : {0, 1, 1, 2})
    read(builder.addInitPlan(), weight);
  builder.addInitPlan().arena_blocks = {1000};

  auto batches =
      batchInitPlans(builder.module, *builder.module.programs[0], 150);
  ASSERT_EQ(batches.size(), 3U);
  EXPECT_EQ(batches[0].plans.size(), 3U);
  EXPECT_EQ(batches[0].weights, std::set{1U});
  EXPECT_EQ(batches[1].weights, std::set{2U});
  EXPECT_EQ(batches[2].plans.size(), 1U);
}

TEST(ElapsedTicks, WrapsAtTheValidBits) {
  EXPECT_EQ(elapsedTicks((uint64_t{1} << 36) - 2, 3, 36), 5U);
  EXPECT_EQ(elapsedTicks(UINT64_MAX, 1, 64), 2U);
}
