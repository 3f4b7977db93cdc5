#include "DeviceTest.h"
#include "Interposer.h"

using namespace pumice;
using namespace pumice::test;

/// Has every part that a load and a run go through. y = 3 * x + 1.
static ModuleFile everyPart() {
  ModuleBuilder builder;
  builder.addWeight("w", {1.5});
  builder.addState({"unused", "1"});
  builder.addDimension("n", 1, 4);
  builder.addEntryPoint("main", {{"x", "d0"}}, {{"y", "d0"}});
  builder.addProgram("portable").constants = {4};
  builder.dispatch(builder.addCheck({1}, {2}), "1",
                   {reads(Space::Input, 0, 1), writes(Space::Output, 0, 1)},
                   "b[i] = 2 * a[i];");
  builder.dispatch(builder.addInitPlan(), "1",
                   {reads(Space::Weight, 0, 1), writes(Space::Constant, 0, 1)},
                   "b[i] = 2 * a[i];");
  builder.entryPlan().arena_blocks = {2 << 20};
  builder.dispatch(builder.entryPlan(), "d0",
                   {reads(Space::Input, 0, 4), reads(Space::Constant, 0, 1),
                    writes(Space::Arena, 0, 4)},
                   "c[i] = a[i] * b[0];");
  builder.dispatch(builder.entryPlan(), "d0",
                   {reads(Space::Arena, 0, 4), writes(Space::Output, 0, 4)},
                   "b[i] = a[i] + 1;");
  return builder.build();
}

static Result<> useSession(const Device &on, Session &session) {
  Floats x = {1, 2};
  PUMICE_ASSIGN(Floats y, run(session, {x}));
  EXPECT_EQ(y, (Floats{4, 7}));

  int64_t size = 1;
  TensorView view{ElementType::F32, {&size, 1}, bytesOfValue(x[0])};
  PUMICE_ASSIGN(DeviceTensor tensor, DeviceTensor::copyOf(on, view));
  PUMICE_TRY(session.start(0, Inputs{tensor}, Outputs{tensor}));
  session.isDone();
  PUMICE_TRY(session.wait());
  PUMICE_TRY(tensor.download(std::as_writable_bytes(std::span(y).last(1))));
  EXPECT_EQ(y, (Floats{4, 4}));
  TimingOptions once{.warmupSeconds = 0, .batchSeconds = 0, .batches = 1};
  PUMICE_TRY(session.profile(0, {&view, 1}, once));
  return {};
}

static Result<Session> openSession(const Device &on, const ModuleFile &file) {
  return Module::load(on, file, {.submissionSeconds = 0})
      .and_then(Session::create);
}

/// Fails the first call that `scenario` makes, then the second, and so on.
/// Gives the calls whose failure was reported.
static std::set<std::string>
failEachCall(Interposer &vulkan, VkResult injected, ErrorCode expected,
             const std::function<Result<>()> &scenario,
             const std::function<void()> &afterwards) {
  std::set<std::string> reported;
  for (int target = 0;; ++target) {
    std::atomic<int> calls = 0;
    std::string failed;
    vulkan.intercept = [&](std::string_view call) {
      if (calls++ != target)
        return VK_SUCCESS;
      failed = call;
      return injected;
    };
    Result<> result = scenario();
    vulkan.intercept = {};
    // Some failures are worked around, and then the scenario's answers hold.
    if (!result) {
      EXPECT_TRUE(failsWith(result, failed + " failed with VK_", expected));
      EXPECT_TRUE(failsWith(result, "; ")) << "no advice";
      reported.insert(failed);
    }
    afterwards();
    if (failed.empty())
      return reported;
  }
}

TEST(Failure, OfAnyCallWhileOpeningLeaksNothing) {
  Interposer vulkan;
  std::set<std::string> reported = failEachCall(
      vulkan, VK_ERROR_OUT_OF_HOST_MEMORY, ErrorCode::OutOfMemory,
      [] { return Device::open().map([](const auto &) {}); },
      [&] { EXPECT_EQ(vulkan.liveObjects, 0); });
  EXPECT_EQ(reported.size(), 5U);
}

TEST(Failure, ADriverWithoutItsDeviceIsNoDevice) {
  Interposer vulkan;
  vulkan.intercept = [](std::string_view call) {
    return call == "vkEnumeratePhysicalDevices" ? VK_ERROR_INITIALIZATION_FAILED
                                                : VK_SUCCESS;
  };
  EXPECT_TRUE(must(listDevices()).empty());
  EXPECT_TRUE(
      failsWith(Device::open(), "no Vulkan device", ErrorCode::NoDevice));
}

TEST(Failure, OfAnyCallWhileLoadingLeaksNothing) {
  ModuleFile file = everyPart();
  TemporaryFolder folder;
  Interposer vulkan;
  Device own =
      must(Device::open({.cacheFolder = folder / "cache", .spinSeconds = 0}));
  int idle = vulkan.liveObjects;
  std::set<std::string> reported = failEachCall(
      vulkan, VK_ERROR_OUT_OF_DEVICE_MEMORY, ErrorCode::OutOfMemory,
      [&] { return openSession(own, file).map([](const auto &) {}); },
      [&] {
        std::filesystem::remove_all(folder / "cache");
        own.trimMemory();
        EXPECT_EQ(own.memoryUsage(), MemoryUsage());
        EXPECT_EQ(vulkan.liveObjects, idle);
      });
  EXPECT_EQ(reported.size(), 15U);
}

TEST(Failure, OfAnyCallInARunLeavesTheSessionUsable) {
  Interposer vulkan;
  // The layer would notice memory that was freed while the device used it.
  Device own = must(Device::open({.validate = true, .spinSeconds = 0}));
  Module module =
      must(Module::load(own, everyPart(), {.submissionSeconds = 0}));
  int idle = vulkan.liveObjects;
  std::optional<Session> session = must(Session::create(module));
  std::set<std::string> reported = failEachCall(
      vulkan, VK_ERROR_OUT_OF_DEVICE_MEMORY, ErrorCode::OutOfMemory,
      [&] { return useSession(own, *session); },
      [&] {
        must(useSession(own, *session));
        session.reset();
        own.trimMemory();
        EXPECT_EQ(vulkan.liveObjects, idle);
        session = must(Session::create(module));
      });
  EXPECT_TRUE(reported.contains("vkWaitSemaphores"));
  EXPECT_TRUE(reported.contains("vkGetQueryPoolResults"));
}

TEST(Failure, ALostDeviceFailsEverythingUntilItIsOpenedAgain) {
  ModuleFile file = everyPart();
  for (std::string_view where : {"vkQueueSubmit", "vkWaitSemaphores", ""}) {
    Interposer vulkan;
    Device own = must(Device::open({.spinSeconds = 0}));
    Session session = must(openSession(own, file));
    must(useSession(own, session));
    EXPECT_FALSE(own.isLost());
    vulkan.dropsCommands = where.empty();
    vulkan.intercept = [&](std::string_view call) {
      return call == where ? VK_ERROR_DEVICE_LOST : VK_SUCCESS;
    };
    auto isLost = [](const auto &result) {
      return failsWith(result, "open the device again", ErrorCode::DeviceLost);
    };
    EXPECT_TRUE(isLost(run(session, {{1}})));
    vulkan.dropsCommands = false;
    vulkan.intercept = {};
    EXPECT_TRUE(isLost(run(session, {{1}})));
    EXPECT_TRUE(isLost(openSession(own, file)));
    EXPECT_TRUE(own.isLost());
  }
}

TEST(Failure, ADownloadNoticesASilentlyLostDevice) {
  Interposer vulkan;
  DeviceTensor tensor = toDevice({1}, must(Device::open()));
  vulkan.dropsCommands = true;
  std::byte room[4];
  EXPECT_TRUE(failsWith(tensor.download(room), "lost", ErrorCode::DeviceLost));
}

TEST(Failure, ADisabledFeatureIsMissing) {
  ModuleBuilder builder = addOne();
  builder.module.programs[0]->requirements->features = {"cooperative_matrix"};
  Device without =
      must(Device::open({.disabledFeatures = {Feature::CooperativeMatrix}}));
  EXPECT_TRUE(describeTarget(without.info()).matrices.empty());
  auto loaded = Module::load(without, builder.build());
  EXPECT_TRUE(failsWith(loaded, "needs the feature cooperative_matrix",
                        ErrorCode::Unsupported));
  EXPECT_TRUE(failsWith(loaded, "compile it for this device"));

  builder.addProgram("portable");
  ModuleFile both = builder.build();
  EXPECT_EQ(must(Module::load(without, both)).programIndex(), 1U);
  EXPECT_EQ(must(Module::load(device(), both)).programIndex(), 0U);
}
