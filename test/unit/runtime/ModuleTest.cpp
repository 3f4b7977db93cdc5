#include "DeviceTest.h"

#include <numeric>

using namespace pumice;
using namespace pumice::test;

/// Adds a program whose output is `value`, to show which program ran.
static format::ProgramT &addProgramGiving(ModuleBuilder &builder, int value) {
  if (builder.module.entry_points.empty())
    builder.addEntryPoint("main", {}, {{"y", "1"}});
  format::ProgramT &program = builder.addProgram(concat("gives", value));
  builder.dispatch(builder.entryPlan(), "1", {writes(Space::Output, 0, 1)},
                   concat("a[0] = ", value, ";"));
  return program;
}

/// Adds a check that doubling 1 and 2 gives `answer`.
static void addDoublingCheck(ModuleBuilder &builder, const Floats &answer) {
  format::PlanT &plan = builder.addCheck({1, 2}, answer);
  plan.arena_blocks = {8};
  builder.dispatch(plan, "2",
                   {reads(Space::Input, 0, 2), writes(Space::Arena, 0, 2)},
                   "b[i] = a[i];");
  builder.dispatch(plan, "2",
                   {reads(Space::Arena, 0, 2), writes(Space::Output, 0, 2)},
                   "b[i] = 2 * a[i];");
}

static Floats outputOf(const Module &module) {
  Session session = must(Session::create(module));
  return must(run(session, {}));
}

TEST(Module, TakesTheFirstProgramThatFitsAndPassesItsChecks) {
  ModuleBuilder builder;
  addProgramGiving(builder, 0).requirements->shared_memory_bytes = 1U << 30;
  addProgramGiving(builder, 1);
  addDoublingCheck(builder, {2, 5});
  addProgramGiving(builder, 2);
  addDoublingCheck(builder, {2, 4});
  addProgramGiving(builder, 3);
  ModuleFile file = builder.build();

  Module module = must(Module::load(device(), file));
  EXPECT_EQ(module.programIndex(), 2U);
  EXPECT_EQ(outputOf(module), Floats{2});
  ASSERT_EQ(module.passedOver().size(), 2U);
  EXPECT_TRUE(module.passedOver()[0].reason.starts_with(
      "needs 1073741824 bytes of shared memory"));
  EXPECT_EQ(module.passedOver()[1].reason,
            "check 'known': the device gave the wrong answer");

  auto load = [&](const ModuleOptions &options) {
    return Module::load(device(), file, options);
  };
  EXPECT_EQ(outputOf(must(load({.poison = true}))), Floats{2});
  EXPECT_EQ(outputOf(must(load({.failChecks = true}))), Floats{3});
  EXPECT_EQ(outputOf(must(load({.program = 3}))), Floats{3});
  EXPECT_TRUE(failsWith(load({.program = 1}),
                        "program 1 'gives1': check 'known'",
                        ErrorCode::Unsupported));
  EXPECT_TRUE(failsWith(load({.program = 4}), "there is no program 4"));
}

TEST(Module, PinsTheSubgroupSize) {
  uint32_t size = describeTarget(device().info()).subgroupSize;
  ASSERT_NE(size, 0U);
  ModuleBuilder builder;
  builder.addEntryPoint("main", {}, {{"y", concat(size)}});
  format::RequirementsT &needs = *builder.addProgram("pinned").requirements;
  needs.subgroup_size = needs.invocations = size;
  builder.dispatch(builder.entryPlan(), "1", {writes(Space::Output, 0, size)},
                   "a[i] = gl_SubgroupSize;");
  Session session = start(builder);
  EXPECT_EQ(must(run(session, {})), Floats(size, size));
}

TEST(Module, RefusesAKernelThatUsesAnUndeclaredFeature) {
  ModuleBuilder builder;
  builder.addEntryPoint("main", {{"x", "1"}}, {{"y", "1"}});
  format::ProgramT &program = builder.addProgram("doubles");
  builder.dispatch(builder.entryPlan(), "1",
                   {reads(Space::Input, 0, 1), writes(Space::Output, 0, 1)},
                   "b[0] = float(double(a[0]) * 3.0lf);");
  EXPECT_TRUE(failsWith(Module::load(device(), builder.build()),
                        "uses the feature float64", ErrorCode::InvalidModule));

  program.requirements->features = {"float64"};
  Session session = start(builder);
  EXPECT_EQ(must(run(session, {{2}})), Floats{6});
}

TEST(Module, CanEnableEveryFeatureThatTheDeviceReports) {
  ModuleBuilder builder;
  format::ProgramT &program = addProgramGiving(builder, 5);
  for (Feature feature : describeTarget(device().info()).features)
    program.requirements->features.emplace_back(featureName(feature));
  EXPECT_EQ(outputOf(must(Module::load(device(), builder.build()))), Floats{5});
}

TEST(Module, InitComputesConstantsAndReleasesTheirSources) {
  // Larger than the staging buffer, so that it is uploaded in parts.
  constexpr uint32_t large = 5'000'000;
  Floats ramp(large);
  std::iota(ramp.begin(), ramp.end(), 0);
  ModuleBuilder builder;
  builder.addWeight("kept", {100});
  builder.addWeight("ramp", ramp);
  builder.addWeight("small", {7});
  builder.addEntryPoint("main", {}, {{"y", "3"}});
  builder.addProgram("portable").constants = {4, 4};

  format::PlanT &first = builder.addInitPlan();
  first.arena_blocks = {4};
  builder.dispatch(first, "1",
                   {reads(Space::Weight, 1, large), writes(Space::Arena, 0, 1)},
                   "b[0] = a[4999999] - a[70000];");
  builder.dispatch(first, "1",
                   {reads(Space::Arena, 0, 1), writes(Space::Constant, 0, 1)},
                   "b[0] = a[0];");
  builder.dispatch(builder.addInitPlan(), "1",
                   {reads(Space::Weight, 0, 1), reads(Space::Weight, 2, 1),
                    writes(Space::Constant, 1, 1)},
                   "c[0] = a[0] + b[0];");
  builder.dispatch(builder.entryPlan(), "1",
                   {reads(Space::Constant, 0, 1), reads(Space::Constant, 1, 1),
                    reads(Space::Weight, 0, 1), writes(Space::Output, 0, 3)},
                   "d[0] = a[0]; d[1] = b[0]; d[2] = c[0];");
  ModuleFile file = builder.build();

  for (const ModuleOptions &options :
       {ModuleOptions{}, {.initBatchBytes = 1}, {.poison = true}}) {
    Module module = must(Module::load(device(), file, options));
    EXPECT_EQ(outputOf(module), (Floats{4929999, 107, 100}));
    EXPECT_LT(module.residentBytes(), 4096U);
  }
}

TEST(Module, ReportsFaultsInInit) {
  auto load = [](const std::string &body) {
    ModuleBuilder builder;
    addProgramGiving(builder, 0).constants = {4};
    builder.dispatch(
        builder.addInitPlan(), "1",
        {writes(Space::Constant, 0, 1), writes(Space::Parameters, 0, 1)}, body);
    return Module::load(device(), builder.build(), {.poison = true});
  };
  EXPECT_TRUE(failsWith(load("a[1] = 0;"),
                        "init: a kernel wrote past the end of constant 0"));
  EXPECT_TRUE(failsWith(load("b[0] = 1;"), "init: ", ErrorCode::Execution));
}

TEST(Module, RefusesACorruptWeight) {
  ModuleBuilder builder = addOne();
  builder.addWeight("w", {1});
  builder.dispatch(builder.entryPlan(), "1", {reads(Space::Weight, 0, 1)}, "");
  std::string bytes = builder.serialize();
  bytes.back() ^= 1;
  EXPECT_TRUE(
      failsWith(Module::load(device(), must(ModuleFile::view(bytesOf(bytes)))),
                "weight 'w' fails its checksum", ErrorCode::InvalidModule));
}

TEST(Module, RefusesAnArenaThatTheDeviceCannotHold) {
  ModuleBuilder builder = addOne();
  builder.entryPlan().arena_blocks = {uint64_t{1} << 40};
  EXPECT_TRUE(
      failsWith(Session::create(must(Module::load(device(), builder.build()))),
                "largest allocation", ErrorCode::OutOfMemory));
}
