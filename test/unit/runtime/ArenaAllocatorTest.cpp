#include "Runtime/ArenaAllocator.h"
#include "TestSupport.h"

#include <map>
#include <random>

using namespace pumice;
using namespace pumice::test;

static std::vector<uint64_t> blocksOf(const ArenaAllocator &allocator) {
  return {allocator.blockSizes().begin(), allocator.blockSizes().end()};
}

TEST(ArenaAllocator, PadsBuffersAndGivesEmptyOnesAnAddress) {
  ArenaAllocator allocator({4096, 4096});
  EXPECT_TRUE(allocator.blockSizes().empty());
  EXPECT_EQ(must(allocator.allocate(0)), (Placement{0, 0}));
  EXPECT_EQ(must(allocator.allocate(257)), (Placement{0, 256}));
  EXPECT_EQ(must(allocator.allocate(256)), (Placement{0, 768}));
  EXPECT_EQ(blocksOf(allocator), std::vector<uint64_t>{1024});
}

TEST(ArenaAllocator, FillsEarlierBlocksAndIsolatesLargeBuffers) {
  ArenaAllocator allocator({1024, 4096});
  EXPECT_EQ(must(allocator.allocate(768)), (Placement{0, 0}));
  EXPECT_EQ(must(allocator.allocate(4096)), (Placement{1, 0}));
  EXPECT_EQ(must(allocator.allocate(512)), (Placement{2, 0}));
  EXPECT_EQ(must(allocator.allocate(256)), (Placement{0, 768}));
  EXPECT_EQ(blocksOf(allocator), (std::vector<uint64_t>{1024, 4096, 512}));
}

TEST(ArenaAllocator, RefusesWhatNoBlockCanHold) {
  ArenaAllocator allocator({1024, 4096});
  for (uint64_t bytes : {uint64_t{4097}, UINT64_MAX})
    EXPECT_TRUE(failsWith(allocator.allocate(bytes), "largest allocation, 4096",
                          ErrorCode::OutOfMemory));
  EXPECT_TRUE(allocator.blockSizes().empty());
}

TEST(ArenaAllocator, RandomBuffersAndTheirGuardsNeverOverlap) {
  std::mt19937 random(1);
  for (uint64_t guard : {0, 256}) {
    ArenaLimits limits{1 << 16, 50'000, guard};
    ArenaAllocator allocator(limits);
    std::map<size_t, uint64_t> ends;
    for (int i = 0; i < 2000; ++i) {
      uint64_t bytes = random() % (i % 10 ? 600 : 40'000);
      auto [block, offset] = must(allocator.allocate(bytes));
      ASSERT_EQ(offset % bufferAlignment, 0U);
      ASSERT_GE(offset, ends[block] + guard);
      ends[block] = offset + bytes + guard;
      ASSERT_LE(ends[block], allocator.blockSizes()[block]);
      ASSERT_LE(allocator.blockSizes()[block], limits.maxBlockBytes);
    }
  }
}
