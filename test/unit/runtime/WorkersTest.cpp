#include "pumice/Runtime/Workers.h"
#include "TestSupport.h"

#include <latch>
#include <utility>

using namespace pumice;

TEST(Workers, VisitEachIndexOnceForSeveralCallers) {
  Workers workers;
  std::vector<std::jthread> callers(4);
  for (std::jthread &caller : callers)
    caller = std::jthread([&] {
      for (size_t count = 0; count < 200; ++count) {
        std::vector<int> visits(count);
        workers.forEach(count, [&](size_t i) { ++visits[i]; }, count % 5);
        EXPECT_EQ(visits, std::vector(count, 1));
      }
    });
}

TEST(Workers, KeepTheirThreads) {
  Workers workers;
  size_t cores = std::thread::hardware_concurrency();
  std::atomic<size_t> threadsSeen = 0;
  for (int round = 0; round < 10; ++round) {
    std::latch everyCore(static_cast<ptrdiff_t>(cores));
    workers.forEach(cores, [&](size_t) {
      static thread_local bool seen = false;
      threadsSeen += !std::exchange(seen, true);
      everyCore.arrive_and_wait();
    });
  }
  EXPECT_EQ(threadsSeen, cores);
}

TEST(Workers, LetALoopPassOneThatHoldsEveryThread) {
  Workers workers;
  size_t cores = std::thread::hardware_concurrency();
  std::latch busy(static_cast<ptrdiff_t>(cores)), passed(1);
  std::jthread slowCaller([&] {
    workers.forEach(cores, [&](size_t) {
      busy.count_down();
      passed.wait();
    });
  });
  busy.wait();
  size_t sum = 0;
  workers.forEach(10, [&](size_t i) { sum += i; });
  passed.count_down();
  EXPECT_EQ(sum, 45U);
}

TEST(Workers, GiveAnExceptionToTheCaller) {
  Workers workers;
  size_t cores = std::thread::hardware_concurrency();
  std::latch everyCore(static_cast<ptrdiff_t>(cores));
  auto failOnEveryCore = [&](size_t) {
    everyCore.arrive_and_wait();
    throw std::bad_alloc();
  };
  EXPECT_THROW(workers.forEach(cores, failOnEveryCore), std::bad_alloc);
}
