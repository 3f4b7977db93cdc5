#include "DeviceTest.h"
#include "Runtime/FreeRanges.h"

#include <numeric>
#include <random>

using namespace pumice;
using namespace pumice::test;

TEST(DeviceTensor, KeepsItsElementsAtAnySize) {
  // The largest takes both staging buffers more than once, with a ragged end.
  for (size_t size : {0, 1, 1000, 6'300'001}) {
    Floats ramp(size);
    std::iota(ramp.begin(), ramp.end(), 0);
    EXPECT_TRUE(toHost(toDevice(ramp)) == ramp) << size;
  }
}

TEST(DeviceTensor, RefusesBadSizes) {
  auto allocate = [](const std::vector<int64_t> &shape) {
    return DeviceTensor::allocate(device(), ElementType::F32, shape);
  };
  EXPECT_TRUE(failsWith(allocate({2, -1}), "2x-1xf32 has a negative size"));
  EXPECT_TRUE(failsWith(allocate({INT64_MAX, 4}), "larger than the limit"));
  EXPECT_TRUE(failsWith(allocate({int64_t{1} << 38}), "largest allocation",
                        ErrorCode::OutOfMemory));
  std::byte room[7];
  EXPECT_TRUE(failsWith(must(allocate({2})).download(room), "8 bytes, not 7"));
  EXPECT_TRUE(failsWith(must(allocate({2})).upload(room), "8 bytes, not 7"));
}

TEST(DeviceTensor, PassesBetweenModulesOfDifferentFeatures) {
  ModuleBuilder first = concatenate(), second = addOne();
  second.module.programs[0]->requirements->features = {"float64"};
  Session join = start(first), increment = start(second, {.poison = true});
  DeviceTensor joined = toDevice(Floats(4)), result = toDevice(Floats(4));

  // Neither waits for the other, and the inputs have no other handle.
  must(join.start(0, Inputs{toDevice({1, 2}), toDevice({3, 4})},
                  Outputs{joined}));
  must(increment.start(0, Inputs{joined}, Outputs{result}));
  EXPECT_EQ(toHost(result), (Floats{4, 5, 6, 7}));
  EXPECT_TRUE(increment.isDone());
  must(increment.wait());
  must(join.wait());

  must(increment.run(0, Inputs{joined}, Outputs{joined}));
  must(increment.run(0, Inputs{joined}, Outputs{joined}));
  EXPECT_EQ(toHost(joined), (Floats{5, 6, 7, 8}));
  EXPECT_EQ(toHost(result), (Floats{4, 5, 6, 7}));
}

TEST(DeviceTensor, MixesWithHostMemory) {
  ModuleBuilder builder = concatenate();
  Session session = start(builder);
  Floats z = {3, 4}, y(6, -1);
  int64_t size = 2;
  Inputs inputs = {
      toDevice({1, 2}),
      TensorView{ElementType::F32, {&size, 1}, std::as_bytes(std::span(z))}};
  TensorType type = must(session.outputTypes(0, inputs))[0];
  EXPECT_EQ(printType(type.element, type.shape), "4xf32");

  std::span<std::byte> room = std::as_writable_bytes(std::span(y));
  must(session.start(0, inputs, Outputs{room}));
  z = {0, 0};
  EXPECT_TRUE(failsWith(session.reset(), "wait for it first"));
  EXPECT_TRUE(failsWith(run(session, {z, z}), "wait for it first"));
  must(session.wait());
  EXPECT_EQ(y, (Floats{3, 4, 5, 6, -1, -1}));

  must(session.run(0, inputs, Outputs{std::monostate()}));
  EXPECT_TRUE(failsWith(session.run(0, inputs, Outputs{room.first(15)}),
                        "output 'y': 4xf32 takes 16 bytes"));
  EXPECT_TRUE(failsWith(session.run(0, inputs, Outputs{toDevice(y)}),
                        "output 'y': expected 4xf32, found 6xf32"));
  EXPECT_TRUE(failsWith(session.run(0, inputs, {}), "gives 1 outputs, not 0"));
  inputs[0] = toDevice(z, must(Device::open()));
  EXPECT_TRUE(failsWith(session.run(0, inputs, Outputs{room}),
                        "input 'x': the tensor belongs to another device"));
  EXPECT_EQ(y, (Floats{3, 4, 5, 6, -1, -1}));
}

TEST(DeviceTensor, SharesAllocationsAndReusesThem) {
  Device own = must(Device::open());
  auto allocate = [&](int64_t bytes) {
    return must(DeviceTensor::allocate(own, ElementType::U8, {&bytes, 1}));
  };
  {
    std::vector<DeviceTensor> many;
    while (many.size() < 10'000)
      many.push_back(allocate(3));
    EXPECT_LT(own.memoryUsage().device, 5U << 20);
  }
  allocate(9 << 20);
  MemoryUsage warm = own.memoryUsage();
  for (int64_t bytes : {8 << 20, 9 << 20, 100})
    allocate(bytes);
  EXPECT_EQ(own.memoryUsage(), warm);
  // What is kept for reuse is bounded.
  allocate(300 << 20);
  EXPECT_EQ(own.memoryUsage(), warm);
  own.trimMemory();
  EXPECT_EQ(own.memoryUsage(), MemoryUsage());
}

TEST(FreeRanges, NeverOverlapsAndJoinsUpAgain) {
  constexpr uint64_t total = 200;
  FreeRanges free(total);
  std::string map(total, '.');
  std::vector<std::pair<uint64_t, uint64_t>> taken;
  std::mt19937 random(1);
  for (int step = 0; step < 5000 || !taken.empty(); ++step) {
    if (step < 5000 && random() % 2) {
      uint64_t bytes = 1 + random() % 40;
      std::optional<uint64_t> offset = free.take(bytes);
      ASSERT_EQ(offset.value_or(map.npos), map.find(std::string(bytes, '.')));
      if (offset) {
        map.replace(*offset, bytes, bytes, '#');
        taken.emplace_back(*offset, bytes);
      }
    } else if (!taken.empty()) {
      std::swap(taken[random() % taken.size()], taken.back());
      auto [offset, bytes] = taken.back();
      taken.pop_back();
      free.giveBack(offset, bytes);
      map.replace(offset, bytes, bytes, '.');
    }
    ASSERT_EQ(free.isAllFree(), taken.empty());
  }
}
