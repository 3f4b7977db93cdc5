// Random sizes, against their values at every point.

#include "ModuleBuilder.h"
#include "pumice/Format/Size.h"

#include <numeric>
#include <random>

using namespace pumice;
using namespace pumice::test;

constexpr Range smallRanges[] = {{0, 13, 1}, {2, 6, 1}, {8, 40, 8}};
constexpr Range wideRanges[] = {{0, 100'000, 1}, {1, 4096, 1}, {32, 1280, 32}};

static Expression terms(const std::string &postfix) {
  return parseSize(postfix)->terms;
}

static std::string simplified(const std::string &postfix) {
  return printInfix(
      simplifySize(terms(postfix)).value(),
      [](size_t i) { return std::string(1, "abc"[i]); }, "//");
}

static std::string randomSize(std::mt19937 &random, int depth) {
  auto pick = [&](std::initializer_list<const char *> choices) {
    return std::data(choices)[random() % choices.size()];
  };
  if (depth == 0 || random() % 8 == 0)
    return pick({"d0", "d0", "d0", "d1", "d2", "-3", "-1", "2", "7"});
  std::string left = randomSize(random, depth - 1);
  if (random() % 3 == 0)
    return concat(left, ' ', pick({"2", "3", "4", "6", "16", "d1"}), ' ',
                  pick({"floordiv", "floordiv", "ceildiv", "mod"}));
  std::string right = randomSize(random, depth - 1);
  return concat(left, ' ', right, ' ',
                pick({"+", "-1 * +", "*", "min", "max"}));
}

static std::vector<int64_t> allValues(const Expression &size) {
  std::vector<int64_t> values;
  auto [a, b, c] = smallRanges;
  for (uint32_t i = a.min; i <= a.max; i += a.step)
    for (uint32_t j = b.min; j <= b.max; j += b.step)
      for (uint32_t k = c.min; k <= c.max; k += c.step)
        values.push_back(evaluateSize(size, std::array{i, j, k}));
  return values;
}

TEST(SizeAlgebra, SimplifyingKeepsEveryValueAndEndsInOneStep) {
  std::mt19937 random(1);
  for (int i = 0; i < 1500; ++i) {
    std::string postfix = randomSize(random, 3);
    Expression simple = simplifySize(terms(postfix)).value();
    ASSERT_EQ(allValues(simple), allValues(terms(postfix))) << postfix;
    auto name = [](size_t index) { return std::to_string(index) + "th"; };
    ASSERT_EQ(printInfix(simplifySize(simple).value(), name),
              printInfix(simple, name))
        << postfix;
  }
}

TEST(SizeAlgebra, BoundsAndDivisorsHoldAndBoundsAreNearlyAlwaysExact) {
  std::mt19937 random(2);
  int loose = 0;
  for (int i = 0; i < 1500; ++i) {
    std::string postfix = randomSize(random, 3);
    std::vector<int64_t> values = allValues(terms(postfix));
    auto [min, max] = std::ranges::minmax(values);
    Interval bounds = must(boundSize(terms(postfix), smallRanges));
    ASSERT_TRUE(bounds.min <= min && max <= bounds.max) << postfix;
    loose += bounds != Interval{min, max};
    int64_t divisor = findSizeDivisor(terms(postfix), smallRanges).value();
    for (int64_t value : values)
      ASSERT_EQ(std::gcd(value, divisor), divisor) << postfix;
  }
  EXPECT_LE(loose, 15);
}

TEST(SizeAlgebra, BoundsHoldWhereTheSearchRunsOut) {
  std::mt19937 random(3);
  for (int i = 0; i < 150; ++i) {
    std::string postfix = randomSize(random, 4);
    Expression size = terms(postfix);
    Result<Interval> bounds = boundSize(size, wideRanges);
    for (int j = 0; bounds && j < 500; ++j) {
      std::vector<uint32_t> point;
      for (auto [min, max, step] : wideRanges) {
        uint32_t steps = random() % ((max - min) / step + 1) >> random() % 12;
        point.push_back(j % 2 ? min + steps * step : max - steps * step);
      }
      int64_t value = evaluateSize(size, point);
      ASSERT_TRUE(bounds->min <= value && value <= bounds->max) << postfix;
    }
  }
}

TEST(SizeAlgebra, BoundsOfModelsSizesAreExactOverWideRanges) {
  std::pair<const char *, Interval> cases[] = {
      {"d0 d0 4 floordiv -4 * +", {0, 3}},
      {"2 d0 * d0 * d0 -1 * +", {0, 19'999'900'000}},
      {"2 d0 * d0 * d0 -1 * + d1 *", {0, 19'999'900'000 * 4096}},
      {"d0 64 ceildiv 64 * d0 -1 * +", {0, 63}},
      {"d0 d0 d1 floordiv d1 * -1 * +", {0, 4095}},
      {"d0 d0 d1 min -1 * +", {0, 99'999}},
      {"d1 d0 d1 min -1 * +", {0, 4096}},
      {"d0 10 min d1 7 min *", {0, 70}},
      {"d1 d2 * d1 d2 + -1 * + 1 +", {0, 4095 * 1279}},
      {"d2 d2 16 floordiv -16 * +", {0, 0}},
      {"d0 d1 * d0 2 floordiv d1 2 floordiv * -4 * +", {0, 104'093}}};
  for (auto [postfix, wanted] : cases) {
    for (const Expression &size :
         {terms(postfix), simplifySize(terms(postfix)).value()}) {
      Interval found = must(boundSize(size, wideRanges));
      EXPECT_EQ(std::pair(found.min, found.max),
                std::pair(wanted.min, wanted.max))
          << postfix;
    }
  }
}

TEST(SizeAlgebra, EqualSizesAreSpelledAlike) {
  EXPECT_EQ(simplified("d0 -1 + 2 floordiv 1 +"), "((a + 1) // 2)");
  EXPECT_EQ(simplified("d0 2 ceildiv 2 ceildiv"), "((a + 3) // 4)");
  EXPECT_EQ(simplified("d0 2 * 1 + 4 floordiv"), "(a // 2)");
  EXPECT_EQ(simplified("d0 4 mod"), "-(a // 4) * 4 + a");
  EXPECT_EQ(simplified("d0 d1 * d1 floordiv"), "a");
  EXPECT_EQ(simplified("10 d0 min"), "min(a, 10)");
  EXPECT_EQ(simplified("d0 1 + d1 1 + min -1 +"), simplified("d1 d0 min"));
  EXPECT_EQ(simplified("d0 d1 min d0 d1 max +"), "a + b");
}

TEST(SizeAlgebra, GivesUpOnWhatWouldGrowWithoutBound) {
  std::string product = "1";
  for (int i = 2; i < 40; ++i)
    product += concat(" d1 ", i, " mod 2 mod d1 ", i, " floordiv 1 min max *");
  EXPECT_FALSE(simplifySize(terms(product)));
  EXPECT_EQ(must(boundSize(terms(product), smallRanges)), (Interval{0, 1}));
  EXPECT_FALSE(simplifySize(terms("d0 4611686018427387904 * 2 *")));
}
