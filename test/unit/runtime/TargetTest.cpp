#include "pumice/Format/Target.h"
#include "TestSupport.h"

using namespace pumice;
using namespace pumice::test;

TEST(Target, OmittedKeysArePortable) {
  EXPECT_EQ(must(parseTarget(R"({"version": 2})")), Target());
  EXPECT_EQ(
      must(parseTarget("\xEF\xBB\xBF{\"version\": 1, \"compute_units\": 7}")),
      (Target{.features = {Feature::Int64}, .computeUnits = 7}));
}

TEST(Target, OnlyOneWithoutInt64NeedsVersion2) {
  Target wide = must(parseTarget("{}"));
  EXPECT_TRUE(wide.has(Feature::Int64));
  EXPECT_EQ(must(parseTarget(printTarget(wide))), wide);
  EXPECT_NE(printTarget(wide).find(R"("version": 1)"), std::string::npos);
  EXPECT_EQ(printTarget(wide).find("int64"), std::string::npos);
  EXPECT_NE(printTarget(Target()).find(R"("version": 2)"), std::string::npos);
}

TEST(Target, EveryFieldSurvivesPrinting) {
  Target target{"odd \"name\"",
                {},
                {{16, 8, 32, "i8", "i32"}},
                {},
                32,
                1024,
                49152,
                256,
                {2147483647, 65535, 65534},
                uint64_t{1} << 40,
                132,
                128,
                96};
  for (const char *name :
       {"storage8", "storage16", "float16", "float64", "bfloat16",
        "float_controls", "subgroup_shuffle", "cooperative_matrix"})
    if (Result<Feature> feature = parseFeature(name))
      target.features.insert(*feature);
  EXPECT_EQ(target.features.size(), 8U);
  EXPECT_EQ(must(parseTarget(printTarget(target))), target);
}

/// A description whose one layout has `sum` for its 8x8 sums.
static std::string withLayout(std::string_view sum) {
  return concat(R"({"layouts": [{"m": 8, "n": 8, "k": 8, "operand": "f16",
                    "accumulator": "f32", "lhs": [], "rhs": [], "sum": )",
                sum, "}]}");
}

TEST(Target, LayoutsSurvivePrinting) {
  Target target = must(parseTarget(withLayout("[1, 2, 4, 32, 16, 8]")));
  ASSERT_EQ(target.layouts.size(), 1U);
  EXPECT_EQ(must(parseTarget(printTarget(target))), target);
  EXPECT_EQ(printTarget(Target()).find("layouts"), std::string::npos);
}

TEST(Target, ALayoutNamesEachElementOnce) {
  for (const char *sum : {"[1, 2, 4]", "[1, 2, 4, 8, 16, 16]",
                          "[1, 2, 4, 8, 16, 64]", "[1, 2, 4, 8, 16, 33]", "7"})
    EXPECT_TRUE(failsWith(parseTarget(withLayout(sum)), "layouts: sum")) << sum;
}

TEST(Target, ErrorsNameTheKey) {
  const std::pair<std::string, const char *> cases[] = {
      {"{\n  \"name\": }", "line 2, column 11"},
      {"[]", "expected an object"},
      {R"({"version": 3})",
       "version: expected an integer from 1 to 2, found 3"},
      {R"({"computeUnits": 4})", "computeUnits: unknown key"},
      {R"({"name": 4})", "name: expected a string"},
      {R"({"compute_units": 0})", "compute_units: expected an integer from 1"},
      {R"({"max_invocations": -1})", "found -1"},
      {R"({"max_invocations": 128.5})", "found 128.5"},
      {R"({"max_invocations": 4294967296})", "to 4294967295"},
      {R"({"max_invocations": 1e999})", "overflow"},
      {R"({"max_workgroups": [1, 2]})", "expected three integers"},
      {R"({"subgroup_size": 24})", "power of two"},
      {R"({"features": ["fp16"]})", "features: no feature is named 'fp16'"},
      {R"({"features": ["cooperative_matrix"]})", "needs a subgroup_size"},
      {R"({"matrices": [{"m": 16}]})", "matrices: expected the keys"},
      {R"({"matrices": [{"m": 8, "n": 8, "k": 8, "operand": "half",
                         "accumulator": "f32"}]})",
       "found \"half\""},
      {R"({"matrices": [{"m": 8, "n": 8, "k": 8, "operand": "f16",
                         "accumulator": "f32"}]})",
       "need the feature"},
      {std::string(30000, '[') + std::string(30000, ']'), "expected an object"},
      {std::string(70000, ' '), "at most 65536 bytes"}};
  for (const auto &[json, message] : cases)
    EXPECT_TRUE(failsWith(parseTarget(json), message)) << message;
}
