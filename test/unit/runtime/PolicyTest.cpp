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
       .lacks = "shaderInt64"}};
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
  EXPECT_TRUE(failsWith(chooseDevice(devices, "1"), "lacks shaderInt64",
                        ErrorCode::Unsupported));
  for (const char *selector : {"7", "nvidia", "?", "-1", "-7"})
    EXPECT_TRUE(failsWith(chooseDevice(devices, selector), "\n  0: llvmpipe",
                          ErrorCode::NoDevice))
        << selector;
  EXPECT_TRUE(failsWith(chooseDevice({}, ""), "install a Vulkan 1.3 driver"));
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

TEST(DescribeTarget, DropsSubgroupsThatCannotBePinned) {
  DeviceInfo device = radeon();
  device.minSubgroupSize = device.maxSubgroupSize = 0;
  Target target = describeTarget(device);
  EXPECT_EQ(target.subgroupSize, 0U);
  EXPECT_EQ(target.features, std::set{Feature::Float16});
  EXPECT_EQ(must(parseTarget(printTarget(target))), target);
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

TEST(ChooseMemoryType, KeepsKernelsOnTheDeviceAndStagingCached) {
  const MemoryType types[] = {
      {.heapBytes = 64},
      {.deviceLocal = true, .hostCoherent = true, .heapBytes = 1},
      {.deviceLocal = true, .heapBytes = 16},
      {.hostCoherent = true, .heapBytes = 64},
      {.hostCoherent = true, .hostCached = true, .heapBytes = 64}};
  EXPECT_EQ(chooseMemoryType(types, 0b11111, MemoryUse::Kernels), 2U);
  EXPECT_EQ(chooseMemoryType(types, 0b11011, MemoryUse::Kernels), 1U);
  EXPECT_EQ(chooseMemoryType(types, 0b11001, MemoryUse::Kernels), std::nullopt);
  EXPECT_EQ(chooseMemoryType(types, 0b11111, MemoryUse::Staging), 4U);
  EXPECT_EQ(chooseMemoryType(types, 0b01111, MemoryUse::Staging), 3U);
  EXPECT_EQ(chooseMemoryType(types, 0b00101, MemoryUse::Staging), std::nullopt);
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
