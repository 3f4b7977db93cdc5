#include "pumice/Dialect/Kernel/Transforms/Arena.h"
#include "pumice/Dialect/Kernel/Transforms/RangeSet.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <set>

using namespace mlir::pumice::kernel;

static constexpr int64_t kMiB = 1 << 20;
static constexpr int64_t kUnlimited = int64_t{1} << 40;

namespace {

/// Steps with one result each, which has the step's number.
struct Graph {
  size_t add(int64_t bytes, const std::set<size_t> &inputs = {}) {
    for (size_t input : inputs)
      tensors[input].readers.push_back(tensors.size());
    tensors.push_back({bytes, tensors.size(), {}});
    return tensors.size() - 1;
  }

  std::vector<size_t> waves() const {
    return assignWaves(tensors, tensors.size());
  }
  int64_t peak() const { return getPeakBytes(tensors, tensors.size()); }
  std::vector<Lifetime> lifetimes() const {
    return getLifetimes(tensors, waves());
  }

  std::vector<Use> tensors;
};

} // namespace

static int64_t getArenaBytes(const std::vector<Lifetime> &lifetimes) {
  std::vector<Placement> places = placeLifetimes(lifetimes, kUnlimited);
  int64_t end = 0;
  for (size_t i = 0; i < places.size(); ++i)
    end = std::max(end, places[i].offset + lifetimes[i].bytes);
  return end;
}

static void expectValidPlacement(const std::vector<Lifetime> &lifetimes,
                                 int64_t blockBytes) {
  std::vector<Placement> places = placeLifetimes(lifetimes, blockBytes);
  for (size_t i = 0; i < places.size(); ++i) {
    ASSERT_EQ(places[i].offset % kArenaAlignment, 0);
    ASSERT_LE(places[i].offset + lifetimes[i].bytes, blockBytes);
    for (size_t j = 0; j < i; ++j) {
      const Lifetime &a = lifetimes[i], &b = lifetimes[j];
      bool meet = a.first <= b.last && b.first <= a.last;
      bool overlap =
          places[i].block == places[j].block &&
          std::max(places[i].offset, places[j].offset) <
              std::min(places[i].offset + a.bytes, places[j].offset + b.bytes);
      ASSERT_FALSE(meet && overlap) << "tensors " << j << " and " << i;
    }
  }
}

static Graph makeRandomGraph(unsigned seed, size_t numSteps, size_t reach) {
  std::mt19937 random(seed);
  Graph graph;
  for (size_t step = 0; step < numSteps; ++step) {
    std::set<size_t> inputs;
    for (size_t i = random() % 3; step > 0 && i > 0; --i)
      inputs.insert(step - 1 - random() % std::min(step, reach));
    graph.add(static_cast<int64_t>(random() % (kMiB >> random() % 16)), inputs);
  }
  return graph;
}

/// With the residual add fused into each block's last convolution.
static Graph makeResNet(const std::vector<int> &blocks, bool hasBottlenecks) {
  Graph graph;
  int64_t unit = int64_t{64} * 56 * 56 * 2;
  size_t x = graph.add(unit, {graph.add(4 * unit)});
  for (size_t stage = 0; stage < blocks.size(); ++stage, unit /= 2) {
    int64_t wide = hasBottlenecks ? 4 * unit : unit;
    for (int block = 0; block < blocks[stage]; ++block) {
      bool shrinks = block == 0 && stage > 0;
      size_t y = x;
      if (hasBottlenecks)
        y = graph.add(shrinks ? 4 * unit : unit, {y});
      y = graph.add(unit, {y});
      if (shrinks || (block == 0 && hasBottlenecks))
        x = graph.add(wide, {x});
      x = graph.add(wide, {x, y});
    }
  }
  return graph;
}

TEST(RangeSet, MergesRangesThatTouch) {
  RangeSet set;
  set.insert(0, 4);
  set.insert(8, 12);
  EXPECT_EQ(set.findOverlap(4, 8), std::nullopt);
  EXPECT_EQ(set.findOverlap(3, 9), 4);
  EXPECT_EQ(set.findOverlap(9, 9), std::nullopt);
  set.insert(4, 8);
  EXPECT_EQ(set.findOverlap(0, 1), 12);
  EXPECT_EQ(set.getEnd(), 12);
}

TEST(Placement, AlternatesAlongAChain) {
  std::vector<Placement> expected = {{0, 0}, {0, 256}, {0, 0}, {0, 256}};
  EXPECT_EQ(placeLifetimes({{4, 0, 1}, {4, 1, 2}, {4, 2, 3}, {4, 3, 4}}, kMiB),
            expected);
}

TEST(Placement, StartsABlockRatherThanCrossItsEnd) {
  std::vector<Placement> expected = {{0, 0}, {1, 0}, {0, 768}};
  EXPECT_EQ(placeLifetimes({{600, 0, 0}, {600, 0, 0}, {232, 0, 0}}, 1000),
            expected);
}

TEST(Placement, NeverOverlapsLiveTensors) {
  for (unsigned seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    Graph graph = makeRandomGraph(seed, 300, 1 + 5 * seed);
    expectValidPlacement(graph.lifetimes(), seed % 2 ? kUnlimited : kMiB + 100);
  }
}

TEST(Placement, StaysValidWhenTooFragmentedToSearch) {
  // Every other slot is free at time 1, but none is large enough.
  std::vector<Lifetime> lifetimes(1000);
  for (size_t i = 0; i < lifetimes.size(); ++i)
    lifetimes[i] = {1024, 0, i % 2};
  lifetimes.insert(lifetimes.end(), 600, {768, 1, 1});
  expectValidPlacement(lifetimes, kUnlimited);
}

TEST(Waves, GatherIndependentProjections) {
  Graph graph;
  size_t x = graph.add(kMiB);
  size_t q = graph.add(kMiB, {graph.add(kMiB, {x})});
  size_t k = graph.add(kMiB, {graph.add(kMiB, {x})});
  size_t v = graph.add(kMiB, {x});
  graph.add(4 * kMiB, {q, k, v});
  EXPECT_EQ(graph.waves(), (std::vector<size_t>{0, 1, 2, 1, 2, 1, 3}));
}

TEST(Waves, DoNotMakeAWideGraphAllLive) {
  Graph graph;
  size_t x = graph.add(kMiB), sum = x;
  for (int branch = 0; branch < 100; ++branch)
    sum = graph.add(kMiB, {sum, graph.add(kMiB, {x})});
  EXPECT_EQ(graph.peak(), 4 * kMiB);
  EXPECT_LE(getArenaBytes(graph.lifetimes()), 4 * kMiB);
}

TEST(Waves, KeepDependencesAndTheirBudget) {
  for (unsigned seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    Graph graph = makeRandomGraph(seed, 600, 1 + 5 * seed);
    std::vector<size_t> waves = graph.waves();
    for (const Use &tensor : graph.tensors)
      for (size_t reader : tensor.readers)
        ASSERT_LT(waves[tensor.writer], waves[reader]);
    std::vector<int64_t> live(waves.size());
    for (const Lifetime &lifetime : graph.lifetimes())
      for (size_t wave = lifetime.first; wave <= lifetime.last; ++wave)
        live[wave] += lifetime.bytes;
    EXPECT_LE(std::ranges::max(live), graph.peak() * 17 / 16);
  }
}

TEST(Arena, IsWithinATenthOfAResNetsPeak) {
  for (const Graph &graph :
       {makeResNet({2, 2, 2, 2}, false), makeResNet({3, 4, 6, 3}, true)})
    EXPECT_LE(getArenaBytes(graph.lifetimes()), graph.peak() * 11 / 10);
}

TEST(Arena, RunsEachDownsampleBesideItsConvolution) {
  Graph graph = makeResNet({2, 2, 2, 2}, false);
  EXPECT_EQ(graph.waves().back() + 1, graph.tensors.size() - 3);
}

// Anything quadratic would take minutes here.
TEST(Arena, PlansAHundredThousandSteps) {
  constexpr size_t numSteps = 100'000;
  Graph deep = makeRandomGraph(1, numSteps, 8);
  EXPECT_LE(getArenaBytes(deep.lifetimes()), deep.peak() * 5 / 4);

  Graph wide;
  std::set<size_t> all;
  for (size_t step = 0; step < numSteps; ++step)
    all.insert(wide.add(static_cast<int64_t>(1 + step % 7) * kArenaAlignment));
  wide.add(0, all);
  EXPECT_EQ(getArenaBytes(wide.lifetimes()), wide.peak());
}
