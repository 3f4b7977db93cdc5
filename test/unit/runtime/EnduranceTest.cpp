#include "DeviceTest.h"
#include "Interposer.h"

#include <malloc.h>

using namespace pumice;
using namespace pumice::test;

static thread_local size_t allocations = 0;

void *operator new(size_t bytes, const std::nothrow_t &) noexcept {
  ++allocations;
  return std::malloc(std::max<size_t>(bytes, 1));
}
void *operator new(size_t bytes) {
  if (void *memory = operator new(bytes, std::nothrow))
    return memory;
  throw std::bad_alloc();
}
void operator delete(void *memory) noexcept { std::free(memory); }
void operator delete(void *memory, size_t) noexcept { std::free(memory); }

static int64_t heapBytes() {
  struct mallinfo2 heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

/// Runs `step` until caches are full, and then `count` times with flat memory.
static void expectFlat(const Device &on, const Interposer &vulkan, int count,
                       int pipelinesPerStep,
                       const std::function<void(int)> &step) {
  for (int i = 0; i < 50; ++i)
    step(i);
  MemoryUsage usage = on.memoryUsage();
  int objects = vulkan.liveObjects;
  int64_t heap = heapBytes();
  for (int i = 0; i < count && !testing::Test::HasFailure(); ++i)
    step(i);
  EXPECT_EQ(on.memoryUsage(), usage);
  EXPECT_EQ(vulkan.liveObjects, objects);
  // lavapipe leaks an llvm::JITEventListener for each pipeline.
  if (on.info().isSoftware())
    heap += 224 * pipelinesPerStep * count;
  // The driver's threads free their last blocks when they please.
  EXPECT_LT(heapBytes() - heap, 128 << 10);
}

static void runManyTimes(int count) {
  Interposer vulkan;
  Device own = must(Device::open());
  ModuleBuilder builder;
  // More sizes than there are recordings.
  builder.addDimension("n", 1, 25);
  builder.addEntryPoint("main", {{"x", "d0"}}, {{"y", "d0"}});
  builder.addProgram("portable");
  builder.dispatch(builder.entryPlan(), "d0",
                   {reads(Space::Input, 0, 25), writes(Space::Output, 0, 25)},
                   "b[i] = a[i] + 1;");
  Session session =
      must(Session::create(must(Module::load(own, builder.build()))));

  int runs = 0;
  expectFlat(own, vulkan, count, /*pipelinesPerStep=*/0, [&](int i) {
    int64_t size = 1 + i % 25;
    Floats x(size, i), y(size);
    Input input =
        TensorView{ElementType::F32, {&size, 1}, std::as_bytes(std::span(x))};
    Output output = std::as_writable_bytes(std::span(y));
    size_t before = allocations;
    must(session.run(0, {&input, 1}, {&output, 1}));
    if (++runs > 50) {
      EXPECT_EQ(allocations, before);
    }
    EXPECT_EQ(y, Floats(size, i + 1));
  });
}

static void loadManyTimes(int count) {
  Interposer vulkan;
  Device own = must(Device::open());
  ModuleBuilder builder = addOne();
  builder.addWeight("w", Floats(300'000, 2));
  builder.dispatch(builder.entryPlan(), "4",
                   {reads(Space::Weight, 0, 4), writes(Space::Output, 0, 4)},
                   "b[i] *= a[i];");
  ModuleFile file = builder.build();
  expectFlat(own, vulkan, count, /*pipelinesPerStep=*/2, [&](int) {
    Session session = must(Session::create(must(Module::load(own, file))));
    DeviceTensor tensor = toDevice({1, 2, 3, 4}, own);
    must(session.run(0, Inputs{tensor}, Outputs{tensor}));
    EXPECT_EQ(toHost(tensor), (Floats{4, 6, 8, 10}));
  });
}

/// A twentieth of the full counts, unless PUMICE_ENDURANCE is set.
static int scaled(int count) {
  return std::getenv("PUMICE_ENDURANCE") ? count : count / 20;
}

TEST(Endurance, RunsAllocateNothing) { runManyTimes(scaled(100'000)); }
TEST(Endurance, LoadsLeaveNothing) { loadManyTimes(scaled(1000)); }

TEST(Endurance, TheOnlyDeviceOpensAgainAndAgain) {
  ModuleFile file = addOne().build();
  for (int i = 0; i < scaled(60); ++i) {
    Device own = must(Device::open());
    Session session = must(Session::create(must(Module::load(own, file))));
    Floats x(4, i);
    ASSERT_EQ(must(run(session, {x})), Floats(4, i + 1));
  }
}
