#include "pumice/Tools/Run.h"
#include "ModuleBuilder.h"
#include "pumice/Tools/Arguments.h"
#include "pumice/Tools/Literal.h"

#include <nlohmann/json.hpp>

using namespace pumice;
using namespace pumice::test;
using Values = std::vector<std::optional<std::string>>;

static Result<Values> match(const std::vector<std::string> &names,
                            const std::vector<std::string> &arguments) {
  std::vector<std::unique_ptr<format::TensorT>> tensors;
  for (const std::string &name : names)
    tensors.emplace_back(std::make_unique<format::TensorT>())->name = name;
  return matchArguments(tensors, arguments, "input");
}

TEST(Arguments, GoByNameAndThenInOrder) {
  EXPECT_EQ(
      must(match({"a", "b", "c", "d"}, {"f32=1", "a=@x=y.npy", "@a=b.npy"})),
      (Values{"@x=y.npy", "f32=1", "@a=b.npy", std::nullopt}));
  EXPECT_TRUE(failsWith(match({"a"}, {"a=@x", "a=@y"}), "'a' is given twice"));
  EXPECT_TRUE(failsWith(match({"a"}, {"@x", "@y"}), "too many inputs"));
  for (const char *argument : {"z=@x", "z=f32=1"})
    EXPECT_TRUE(failsWith(match({"a", "b"}, {argument}),
                          "names no input; the inputs are 'a', 'b'"));
}

TEST(Arguments, NamesMayHoldAnyCharacters) {
  EXPECT_EQ(must(match({"a", "a=@b", "@c", "", "é [0],"},
                       {"é [0],=@4", "a=@b=@1", "@c=f32=2", "a=@0", "=@3"})),
            (Values{"@0", "@1", "f32=2", "@3", "@4"}));
  EXPECT_EQ(must(match({"x", "f32"}, {"f32=1", "f32=f32=2"})),
            (Values{"f32=1", "f32=2"}));
}

namespace {

/// Runs a module with y = x + z and the negated x, of any length up to 4.
class Tool : public testing::Test {
protected:
  Tool() {
    ModuleBuilder builder;
    builder.addDimension("n", 1, 4);
    builder.addEntryPoint("main", {{"x", "d0"}, {"z", "d0"}},
                          {{"y", "d0"}, {"negated", "d0"}});
    builder.addProgram("huge").requirements->invocations = 1 << 20;
    builder.addProgram("portable");
    builder.dispatch(builder.entryPlan(), "d0",
                     {reads(Space::Input, 0, 4), reads(Space::Input, 1, 4),
                      writes(Space::Output, 0, 4), writes(Space::Output, 1, 4)},
                     "c[i] = a[i] + b[i]; d[i] = -a[i];");
    must(builder.write(options.modulePath));
  }

  Result<> run() { return runModule(options, out, log); }
  std::string at(std::string_view name) const { return '@' + folder / name; }

  TemporaryFolder folder;
  RunOptions options{.modulePath = folder / "m.pumice",
                     .inputs = {"2xf32=1 2", "z=2xf32=10 20"}};
  std::ostringstream out, log;
};

} // namespace

TEST_F(Tool, PrintsResultsAndExplainsItsChoice) {
  options.verbose = true;
  must(run());
  EXPECT_EQ(out.str(), "y=2xf32=11 22\nnegated=2xf32=-1 -2\n");
  EXPECT_NE(log.str().find("passed over program 0 'huge': needs 1048576"),
            std::string::npos);
}

TEST_F(Tool, WritesOutputsFromTheFirstRunAndAReport) {
  options.outputs = {"negated=" + at("n.npy")};
  options.expectations = {"y=2xf64=11 22"};
  options.reportPath = folder / "report.json";
  options.benchmark = options.profile = true;
  options.timing.warmupSeconds = 0;
  must(run());
  EXPECT_EQ(printLiteral(must(readValue(at("n.npy"))).view()), "2xf32=-1 -2");

  auto report = nlohmann::json::parse(readFile(folder / "report.json"));
  EXPECT_EQ(report["program"]["index"], 1);
  EXPECT_EQ(report["passed_over"][0]["name"], "huge");
  EXPECT_GT(report["runs"][0]["benchmark"]["device_us"], 0);
  auto dispatch = report["runs"][0]["dispatches"][0];
  EXPECT_EQ(dispatch["kernel"], "kernel0");
  EXPECT_EQ(dispatch["nodes"][0], "node0");
  EXPECT_GT(dispatch["time_us"], 0);
}

TEST_F(Tool, WritesNothingOnFailure) {
  options.outputs = {at("y.npy")};
  options.reportPath = folder / "report.json";
  options.expectations = {"2xf32=11 23"};
  EXPECT_TRUE(failsWith(run(), "output 'y': the relative error"));
  options.expectations = {};
  options.outputs = {at("y.npy"), at("absent/n.npy")};
  EXPECT_TRUE(failsWith(run(), "absent/n.npy", ErrorCode::File));
  options.outputs = {at("y.npy"), at("./y.npy")};
  EXPECT_TRUE(failsWith(run(), "already the module or another output"));
  options.outputs = {"y=y.npy"};
  EXPECT_TRUE(failsWith(run(), "expected @file.npy"));
  EXPECT_EQ(folder.fileCount(), 1);
}

TEST_F(Tool, InventedInputsAgreeWithGivenOnes) {
  options.inputs = {"z=3xf32=0"};
  EXPECT_TRUE(failsWith(run(), "input 'x' is missing"));
  options.randomInputs = true;
  must(run());
  EXPECT_TRUE(out.str().starts_with("y=3xf32="));
  out.str("");
  options.inputs = {};
  must(run());
  EXPECT_TRUE(out.str().starts_with("y=4xf32="));
}

TEST_F(Tool, NamesTheEntryPointsWhenOneIsUnknown) {
  options.entries = {"other"};
  EXPECT_TRUE(failsWith(run(), "no entry point 'other'; choose from 'main'"));
}

TEST_F(Tool, DescribesAModule) {
  must(printModule(options.modulePath, out));
  auto module = nlohmann::json::parse(out.str());
  EXPECT_EQ(module["entry_points"][0]["outputs"][1].dump(),
            R"({"name":"negated","shape":["n"],"type":"f32"})");
  EXPECT_EQ(
      module["programs"][1]["entry_plans"][0]["dispatches"][0]["grid"].dump(),
      R"(["n",1,1])");
}
