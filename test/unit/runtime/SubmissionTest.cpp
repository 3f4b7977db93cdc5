#include "DeviceTest.h"
#include "Interposer.h"
#include "Runtime/Plans.h"
#include "pumice/Format/Verifier.h"

using namespace pumice;
using namespace pumice::test;

using DispatchRanges = std::vector<std::pair<size_t, size_t>>;

static DispatchRanges splitIntoSubmissions(const format::PlanT &plan,
                                           const DeviceInfo &device,
                                           double seconds) {
  std::vector<double> estimates = estimateSeconds(plan, device);
  DispatchRanges ranges;
  Cursor cursor(plan);
  for (size_t end = 0; ranges.empty() || end < plan.dispatches.size();) {
    size_t begin = end;
    for (size_t steps = measureSubmission(cursor, {}, estimates, seconds);
         steps > 0; --steps)
      end += cursor.advance({}).kind == Cursor::Step::Kind::Dispatch;
    ranges.emplace_back(begin, end);
  }
  return ranges;
}

TEST(Submissions, FollowTheEstimatedWorkAndTheDevice) {
  format::PlanT plan;
  DeviceInfo gpu{.kind = DeviceKind::Discrete};
  gpu.reported.computeUnits = 10;
  using Ranges = DispatchRanges;
  EXPECT_EQ(splitIntoSubmissions(plan, gpu, 0.1), (Ranges{{0, 0}}));

  // 40, 40, 40, 500 and 1 ms; the third is bound by memory.
  for (double flops : {4e10, 4e10, 0.0, 5e11, 1e9}) {
    plan.dispatches.push_back(std::make_unique<format::DispatchT>());
    plan.dispatches.back()->flops = flops;
  }
  plan.dispatches[2]->arguments = {reads(Space::Weight, 0, 500'000'000)};
  EXPECT_EQ(splitIntoSubmissions(plan, gpu, 0.1),
            (Ranges{{0, 2}, {2, 3}, {3, 4}, {4, 5}}));
  EXPECT_EQ(splitIntoSubmissions(plan, gpu, 1), (Ranges{{0, 5}}));
  gpu.kind = DeviceKind::Integrated;
  EXPECT_EQ(splitIntoSubmissions(plan, gpu, 1).size(), 3U);
}

/// Counts to four in its state, a dispatch at a time.
static ModuleFile countToFour(uint64_t flops) {
  ModuleBuilder builder;
  builder.addState({"count", "1"});
  builder.addEntryPoint("main", {}, {{"y", "1"}});
  builder.addProgram("portable");
  for (int i = 0; i < 4; ++i)
    builder
        .dispatch(builder.entryPlan(), "1",
                  {writes(Space::State, 0, 1), writes(Space::Output, 0, 1)},
                  "b[0] = ++a[0];")
        .flops = flops;
  return builder.build();
}

TEST(Submissions, AShortRunIsOneAndALongRunSeveral) {
  Interposer vulkan;
  Device own = must(Device::open({.validate = true}));
  for (auto [flops, expected] : {std::pair(1e3, 1), {1e15, 4}}) {
    Session session =
        must(Session::create(must(Module::load(own, countToFour(flops)))));
    int submissions = 0;
    vulkan.intercept = [&](std::string_view call) {
      submissions += call == "vkQueueSubmit";
      return VK_SUCCESS;
    };
    EXPECT_EQ(must(run(session, {})), Floats{4});
    EXPECT_EQ(submissions, expected);
    vulkan.intercept = {};
  }
}

TEST(Submissions, CancellingStopsBetweenThem) {
  Session session =
      must(Session::create(must(Module::load(device(), countToFour(1e15)))));
  for (int done = 0; done < 4; ++done) {
    must(session.reset());
    float y = -1;
    int asked = 0;
    EXPECT_TRUE(failsWith(
        session.run(0, {}, Outputs{std::as_writable_bytes(std::span(&y, 1))},
                    [&] { return asked++ == done; }),
        concat("after ", done, " of its 4"), ErrorCode::Cancelled));
    EXPECT_EQ(y, -1);
    EXPECT_EQ(must(run(session, {})), Floats(1, done + 4));
  }
}

/// Counts in its state with `grid` workgroups on each trip, and once more
/// after.
static ModuleBuilder loop(const std::string &trips, const std::string &grid) {
  ModuleBuilder builder;
  builder.addState({"count", "1"});
  builder.addEntryPoint("main", {}, {{"y", "1"}});
  builder.addProgram("portable");
  builder.mark(format::Flow::For).trips = parseSize(trips);
  builder.dispatch(builder.entryPlan(), grid, {writes(Space::State, 0, 1)},
                   "++a[0];");
  builder.mark(format::Flow::End);
  builder.dispatch(builder.entryPlan(), "1",
                   {writes(Space::State, 0, 1), writes(Space::Output, 0, 1)},
                   "b[0] = ++a[0];");
  return builder;
}

TEST(Submissions, ALoopTooLongToKeepIsRecordedAsItRuns) {
  ModuleBuilder builder = loop("110000", "0");
  Session session = must(Session::create(
      must(Module::load(must(Device::open({})), builder.build()))));
  EXPECT_EQ(must(run(session, {})), Floats{1});
  EXPECT_EQ(must(run(session, {})), Floats{2});
}

TEST(Submissions, MarkersMustNest) {
  using enum format::Flow;
  auto refuses = [](format::Flow last, std::string_view message) {
    ModuleBuilder builder = loop("3", "1");
    builder.mark(last, format::Buffer(Space::State, false, 0, 0, 1));
    return failsWith(verifyModule(builder.module, 0), message,
                     ErrorCode::InvalidModule);
  };
  EXPECT_TRUE(refuses(End, "an End must follow"));
  EXPECT_TRUE(refuses(Else, "an Else must follow"));
  EXPECT_TRUE(refuses(While, "lack an End"));
  EXPECT_TRUE(refuses(For, "no count of trips"));
  EXPECT_TRUE(refuses(Measure, "four bytes"));
  EXPECT_TRUE(refuses(format::Flow{9}, "unknown flow 9"));
}
