#include "DeviceTest.h"

using namespace pumice;
using namespace pumice::test;

/// n is 4..1024:4. Each plan adds its own bound to x, and has an arena to suit.
static ModuleBuilder withVariants() {
  ModuleBuilder builder;
  builder.addDimension("n", 4, 1024, 4);
  builder.addEntryPoint("main", {{"x", "d0"}}, {{"y", "d0"}});
  builder.addProgram("portable");
  for (uint32_t bound : {8, 128, 1024}) {
    format::PlanT &plan =
        bound == 1024 ? builder.entryPlan() : builder.addVariant({bound});
    plan.arena_blocks = {bound * 4096};
    builder.addWeight(concat("w", bound), Floats(1, bound));
    builder.dispatch(
        plan, "d0",
        {reads(Space::Input, 0, bound),
         reads(Space::Weight, builder.module.weights.size() - 1, 1),
         writes(Space::Output, 0, bound)},
        "c[i] = a[i] + b[0];");
  }
  return builder;
}

static ModuleOptions narrowed(int64_t min, int64_t max) {
  return {.bounds = {{"n", {min, max}}}};
}

TEST(Variants, EachSizeTakesTheFirstPlanThatHoldsIt) {
  ModuleBuilder builder = withVariants();
  Session session = start(builder);
  // More sizes than there are recordings, so that those are replaced.
  for (int round = 0; round < 2; ++round) {
    for (int step = 0; step < 40; ++step) {
      size_t size = 4 + step * 7 % 40 * 4;
      float bound = size <= 8 ? 8 : size <= 128 ? 128 : 1024;
      ASSERT_EQ(must(run(session, {Floats(size, step)})),
                Floats(size, step + bound));
    }
  }
}

TEST(Variants, AreVerified) {
  TemporaryFolder folder;
  ModuleBuilder builder = withVariants();
  format::VariantT &variant = *builder.module.programs[0]->variants[1];
  for (const std::vector<uint32_t> &bounds :
       {std::vector<uint32_t>{}, {3}, {1025}, {8, 8}}) {
    variant.bounds = bounds;
    EXPECT_TRUE(failsWith(builder.write(folder / "m"), "variant 1: it needs"));
  }
  variant.bounds = {128};
  variant.plan->dispatches[0]->kernel = 9;
  EXPECT_TRUE(failsWith(builder.write(folder / "m"), "there is no kernel 9"));
  variant.entry_point = 1;
  EXPECT_TRUE(failsWith(builder.write(folder / "m"), "and an entry point"));
}

TEST(Bounds, NarrowingDropsPlansAndTheirMemory) {
  ModuleFile file = withVariants().build();
  Module module = must(Module::load(device(), file, narrowed(9, 102)));
  EXPECT_TRUE(module.program().variants.empty());
  Session session = must(Session::create(module));
  EXPECT_EQ(must(run(session, {Floats(100)})), Floats(100, 128));
  EXPECT_TRUE(failsWith(run(session, {Floats(104)}), "from 12 to 100"));

  MemoryCost cost =
      must(estimateMemory(device().info(), file, narrowed(9, 102)));
  EXPECT_EQ(cost.arena, 128U * 4096);
  EXPECT_EQ(cost.inputsAndOutputs, 2U * 512);
  EXPECT_EQ(cost.weights, 256U);
  EXPECT_EQ(cost.weights, module.residentBytes());
  EXPECT_EQ(file.header().dimensions[0]->max, 1024U);
}

TEST(Bounds, TheEstimateIsWhatASessionAllocates) {
  Device own = must(Device::open());
  ModuleFile file = withVariants().build();
  Module module = must(Module::load(own, file));
  uint64_t before = own.memoryUsage().device;
  Session session = must(Session::create(module));
  must(run(session, {Floats(4)}));
  EXPECT_NEAR(own.memoryUsage().device - before,
              must(estimateMemory(own.info(), file)).session(), 16384);
}

TEST(Bounds, MustLieWithinTheCompiledOnes) {
  ModuleFile file = withVariants().build();
  auto estimate = [&](const ModuleOptions &options) {
    return estimateMemory(device().info(), file, options);
  };
  EXPECT_TRUE(estimate(narrowed(INT64_MIN, 4)));
  EXPECT_TRUE(failsWith(estimate(narrowed(4, 2048)),
                        "compiled for 4..1024:4, and 4..2048 goes beyond"));
  for (auto [min, max] : {std::pair(5, 7), {8, 4}, {0, 3}})
    EXPECT_TRUE(failsWith(estimate(narrowed(min, max)), "holds none"));
  EXPECT_TRUE(failsWith(estimate({.bounds = {{"m", {1, 2}}}}),
                        "no dimension 'm'; the module has 'n'"));
}
