#include "pumice/Format/Size.h"
#include "ModuleBuilder.h"

#include <random>

using namespace pumice;
using namespace pumice::test;

static Dimensions dimensions() {
  static const ModuleBuilder builder = [] {
    ModuleBuilder result;
    result.addDimension("m", 0, 9);
    result.addDimension("n", 2, 5);
    return result;
  }();
  return builder.module.dimensions;
}

static Result<Interval> bound(const std::string &postfix) {
  return boundSize(parseSize(postfix)->terms, rangesOf(dimensions()));
}

TEST(Size, DivisionRoundsTheSameWayForNegativeValues) {
  EXPECT_EQ(evaluateSize(parseSize("-7 2 floordiv")->terms, {}), -4);
  EXPECT_EQ(evaluateSize(parseSize("-7 2 ceildiv")->terms, {}), -3);
  EXPECT_EQ(evaluateSize(parseSize("-7 2 mod")->terms, {}), 1);
  EXPECT_EQ(evaluateSize(parseSize("7 2 floordiv")->terms, {}), 3);
  EXPECT_EQ(evaluateSize(parseSize("7 2 ceildiv")->terms, {}), 4);
  EXPECT_EQ(evaluateSize(parseSize("8 2 ceildiv")->terms, {}), 4);
}

TEST(Size, BoundsAndPrintsAConvolutionsOutput) {
  const char *postfix = "d0 -3 + 2 floordiv 1 + d1 *";
  EXPECT_EQ(must(bound(postfix)), (Interval{-5, 20}));
  EXPECT_EQ(printSize(parseSize(postfix)->terms, dimensions()),
            "(floordiv((m + -3), 2) + 1) * n");
}

TEST(Size, RefusesWhatCannotBeEvaluated) {
  EXPECT_TRUE(failsWith(bound(""), "gives 0 values"));
  EXPECT_TRUE(failsWith(bound("1 2"), "gives 2 values"));
  EXPECT_TRUE(failsWith(bound("1 +"), "lacks an operand"));
  EXPECT_TRUE(failsWith(bound("d2"), "uses dimension 2 of 2"));
  EXPECT_TRUE(failsWith(bound("d-1"), "uses dimension -1"));
  format::TensorT tensor;
  tensor.shape.push_back(parseSize("-1"));
  EXPECT_TRUE(failsWith(boundBytes(tensor, {}), "is negative"));
  EXPECT_TRUE(failsWith(bound("8 d0 ceildiv"), "may divide by 0"));
  EXPECT_TRUE(failsWith(bound("8 -1 mod"), "may divide by -1"));
  EXPECT_TRUE(failsWith(bound("4611686018427387904 d1 *"), "may overflow"));
  EXPECT_TRUE(failsWith(bound("9223372036854775807 d0 +"), "may overflow"));
}

TEST(Size, EvaluatesTheDeepestExpressionThatItAccepts) {
  std::string postfix = "1";
  for (int i = 1; i < 2048; ++i)
    postfix = concat("1 ", postfix, " +");
  must(bound(postfix));
  EXPECT_EQ(evaluateSize(parseSize(postfix)->terms, {}), 2048);
  EXPECT_TRUE(failsWith(bound(postfix + " 1 +"), "the limit is 4096"));
}

TEST(Size, BoundsHoldForRandomExpressions) {
  std::mt19937 random(1);
  const char *leaves[] = {"d0", "d1", "-3", "2", "7"};
  const char *operations[] = {"+", "*", "floordiv", "ceildiv", "mod"};
  int accepted = 0;
  for (int i = 0; i < 2000; ++i) {
    std::string postfix = leaves[random() % 5];
    for (int j = 0; j < 3; ++j) {
      std::string leaf = leaves[random() % 5];
      postfix = random() % 4 ? concat(postfix, ' ', leaf)
                             : concat(leaf, ' ', postfix);
      postfix += concat(' ', operations[random() % 5]);
    }
    Result<Interval> bounds = bound(postfix);
    if (!bounds)
      continue;
    ++accepted;
    auto size = parseSize(postfix);
    for (uint32_t m = 0; m <= 9; ++m) {
      for (uint32_t n = 2; n <= 5; ++n) {
        int64_t value = evaluateSize(size->terms, std::array{m, n});
        ASSERT_TRUE(value >= bounds->min && value <= bounds->max) << postfix;
      }
    }
  }
  EXPECT_GT(accepted, 400);
}
