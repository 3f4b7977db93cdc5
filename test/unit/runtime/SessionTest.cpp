#include "DeviceTest.h"

#include <cmath>
#include <thread>

using namespace pumice;
using namespace pumice::test;

TEST(Session, EveryRunSeesItsOwnInput) {
  ModuleBuilder builder = addOne();
  Session session = start(builder);
  for (int i = 0; i < 1000; ++i) {
    auto x = static_cast<float>(i);
    ASSERT_EQ(must(run(session, {{x, -x, 0, 7}})),
              (Floats{x + 1, 1 - x, 1, 8}));
  }
}

TEST(Session, PassesValuesThroughTheArenaAtOffsets) {
  ModuleBuilder builder;
  builder.addWeight("w", {10, 20});
  builder.addEntryPoint("main", {{"x", "2"}}, {{"y", "2"}});
  builder.addProgram("portable");
  format::PlanT &plan = builder.entryPlan();
  plan.arena_blocks = {0, 520};
  format::Buffer low = writes(Space::Arena, 1, 2);
  format::Buffer high(Space::Arena, true, 1, 512, 8);
  builder.dispatch(plan, "2", {reads(Space::Input, 0, 2), low}, "b[i] = a[i];");
  builder
      .dispatch(plan, "2", {reads(Space::Weight, 0, 2), high}, "b[i] = a[i];")
      .barrier = false;
  builder.dispatch(plan, "0", {low}, "a[0] = -1;");
  builder
      .dispatch(plan, "2", {low, high, writes(Space::Output, 0, 2)},
                "c[i] = a[i] * b[1 - i];")
      .barrier = false;
  Session session = start(builder, {.poison = true});
  EXPECT_EQ(must(run(session, {{2, 3}})), (Floats{40, 30}));
}

TEST(Session, AlignsEveryBufferEvenAnEmptyOne) {
  ModuleBuilder builder;
  builder.addWeight("odd", {1, 2, 3});
  builder.addWeight("empty", {});
  builder.addEntryPoint("main", {{"x", "0"}}, {{"y", "4"}});
  builder.addProgram("portable");
  builder.dispatch(
      builder.entryPlan(), "4",
      {reads(Space::Weight, 0, 3), reads(Space::Weight, 1, 0),
       reads(Space::Input, 0, 0), writes(Space::Output, 0, 4)},
      R"(uvec2 all[] = {uvec2(buffer_a), uvec2(buffer_b), uvec2(buffer_c),
                        uvec2(buffer_d)};
         d[i] = all[i] == uvec2(0) ? -1.0 : float(all[i].x % 256);)");
  Session session = start(builder);
  EXPECT_EQ(must(run(session, {{}})), (Floats{0, 0, 0, 0}));
}

TEST(Session, FollowsDynamicSizes) {
  ModuleBuilder builder = concatenate();
  for (bool poison : {false, true}) {
    Session session = start(builder, {.poison = poison});
    EXPECT_EQ(must(run(session, {{}, {}})), Floats{});
    EXPECT_EQ(must(run(session, {{1, 2}, {3, 4}})), (Floats{3, 4, 5, 6}));
    EXPECT_EQ(must(run(session, {Floats(6, 1), Floats(6, 1)})), Floats(12, 7));
    EXPECT_EQ(must(run(session, {{0, 0}, {1, 1}})), (Floats{2, 2, 3, 3}));
  }
}

TEST(Session, RefusesBadSizesAndCarriesOn) {
  ModuleBuilder builder = concatenate();
  Session session = start(builder);
  EXPECT_EQ(must(run(session, {{1, 2}, {3, 4}})), (Floats{3, 4, 5, 6}));
  EXPECT_TRUE(failsWith(run(session, {Floats(8), Floats(8)}),
                        "'n' must be from 0 to 6", ErrorCode::InvalidArgument));
  EXPECT_TRUE(failsWith(run(session, {Floats(3), Floats(3)}), "in steps of 2"));
  EXPECT_TRUE(
      failsWith(run(session, {Floats(2), Floats(4)}),
                "input 'z': expected {n}xf32, found 4xf32: other axes of "
                "the inputs make n = 2"));
  EXPECT_TRUE(failsWith(run(session, {Floats(2)}), "takes 2 inputs, not 1"));
  EXPECT_TRUE(failsWith(run(session, {}, 1), "there is no entry point 1"));
  EXPECT_EQ(must(run(session, {{1, 2}, {3, 4}})), (Floats{3, 4, 5, 6}));
}

TEST(Session, RefusesInputsThatMakeAnOutputNegative) {
  ModuleBuilder builder;
  builder.addDimension("n", 1, 8);
  builder.addEntryPoint("main", {{"x", "d0"}}, {{"y", "d0 -3 +"}});
  builder.addProgram("portable");
  Session session = start(builder);
  EXPECT_TRUE(failsWith(run(session, {Floats(2)}), "'y' would have size -1"));
  EXPECT_EQ(must(run(session, {Floats(3)})), Floats{});
}

TEST(Session, EntryPointsShareStateUntilAReset) {
  ModuleBuilder builder = accumulator();
  for (bool poison : {false, true}) {
    Session session = start(builder, {.poison = poison});
    EXPECT_EQ(must(run(session, {{1, 2}})), (Floats{1, 2}));
    EXPECT_EQ(must(run(session, {{10, 20}})), (Floats{11, 22}));
    EXPECT_EQ(must(run(session, {}, 1)), (Floats{-11, -22}));
    must(session.reset());
    EXPECT_EQ(must(run(session, {{5, 6}})), (Floats{5, 6}));
  }
}

TEST(Session, SessionsOfOneModuleRunApartOnTheirOwnThreads) {
  Module module = must(Module::load(device(), accumulator().build()));
  auto count = [&](float step) {
    Session session = must(Session::create(module));
    for (int i = 1; i <= 50; ++i)
      EXPECT_EQ(must(run(session, {{step, 1}})),
                (Floats{i * step, static_cast<float>(i)}));
  };
  std::jthread other(count, 2);
  count(3);
}

TEST(Session, AStatusFailsOnlyItsOwnRun) {
  ModuleBuilder builder = addOne();
  builder.dispatch(builder.entryPlan(), "1",
                   {reads(Space::Input, 0, 4), writes(Space::Parameters, 0, 1)},
                   "if (a[0] < 0) b[0] = 7;");
  Session session = start(builder);
  EXPECT_TRUE(failsWith(run(session, {Floats(4, -1)}), "(status 7)",
                        ErrorCode::Execution));
  EXPECT_EQ(must(run(session, {Floats(4, 1)})), Floats(4, 2));
}

TEST(Poison, UnwrittenMemoryReadsAsNaN) {
  ModuleBuilder builder;
  builder.addEntryPoint("main", {}, {{"y", "3"}});
  builder.addProgram("portable").constants = {4};
  builder.entryPlan().arena_blocks = {4};
  builder.dispatch(builder.entryPlan(), "1",
                   {writes(Space::Arena, 0, 1), reads(Space::Constant, 0, 1),
                    writes(Space::Output, 0, 3)},
                   "c[0] = a[0]; c[1] = b[0]; a[0] = 1;");
  Session session = start(builder, {.poison = true});
  for (int i = 0; i < 2; ++i)
    for (float value : must(run(session, {})))
      EXPECT_TRUE(std::isnan(value));
}

TEST(Poison, GuardsNameTheBufferThatWasOverrun) {
  auto overrun = [](const std::string &body) {
    ModuleBuilder builder;
    builder.addDimension("n", 1, 100);
    builder.addEntryPoint("main", {{"x", "d0"}}, {{"y", "d0"}});
    builder.addProgram("portable").constants = {12};
    builder.entryPlan().arena_blocks = {8};
    builder.dispatch(builder.entryPlan(), "1",
                     {writes(Space::Output, 0, 100), writes(Space::Arena, 0, 2),
                      reads(Space::Constant, 0, 3)},
                     body);
    Session session = start(builder, {.poison = true});
    return run(session, {Floats(5)});
  };
  EXPECT_TRUE(overrun("a[4] = 0; b[1] = 0;"));
  EXPECT_TRUE(failsWith(overrun("a[5] = b[0];"), "past the end of output 'y'",
                        ErrorCode::Validation));
  EXPECT_TRUE(failsWith(overrun("b[2] = 0;"), "past the end of arena block 0"));
  EXPECT_TRUE(
      failsWith(overrun("Floats(uvec2(buffer_b) - uvec2(4, 0)).items[0] = 0;"),
                "before the start of arena block 0"));
  EXPECT_TRUE(failsWith(overrun("c[3] = 0;"), "past the end of constant 0"));
}

TEST(Timing, TellsALongDispatchFromAShortOne) {
  ModuleBuilder builder = addOne();
  builder.dispatch(builder.entryPlan(), "4", {writes(Space::Output, 0, 4)},
                   "float x = a[i]; for (int j = 0; j < 60000; ++j) x = sin(x);"
                   "a[i] = x;");
  Session session = start(builder);
  Floats x(4, 1);
  int64_t size = 4;
  TensorView input{ElementType::F32, {&size, 1}, std::as_bytes(std::span(x))};
  TimingOptions options{.warmupSeconds = 0.02};

  std::vector<double> times = must(session.profile(0, {&input, 1}, options));
  ASSERT_EQ(times.size(), 2U);
  EXPECT_GT(times[0], 0);
  EXPECT_GT(times[1], times[0]);

  Benchmark benchmark = must(session.benchmark(0, {&input, 1}, options));
  EXPECT_GT(benchmark.minDeviceSeconds, times[0]);
  EXPECT_LE(benchmark.minDeviceSeconds, benchmark.deviceSeconds);
  EXPECT_LE(benchmark.deviceSeconds, benchmark.maxDeviceSeconds);
  EXPECT_GT(benchmark.hostSeconds, times[0]);
}

TEST(Timing, EndsForAPlanWithNoDispatches) {
  ModuleBuilder builder;
  builder.addEntryPoint("main", {}, {{"y", "0"}});
  builder.addProgram("portable");
  Session session = must(Session::create(
      must(Module::load(must(Device::open()), builder.build()))));
  EXPECT_TRUE(must(session.profile(0, {}, {.warmupSeconds = 0})).empty());
  EXPECT_GT(must(session.benchmark(0, {}, {.warmupSeconds = 0})).runsPerBatch,
            1U);
}
