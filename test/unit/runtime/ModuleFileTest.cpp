#include "Format/Container.h"
#include "ModuleBuilder.h"
#include "pumice/Format/ModuleWriter.h"
#include "pumice/Format/Verifier.h"
#include "pumice/Tools/Description.h"

#include <cstring>
#include <random>

using namespace pumice;
using namespace pumice::test;

/// Has one of everything that the verifier looks at.
static ModuleBuilder sample() {
  ModuleBuilder builder;
  builder.addDimension("n", 2, 8, 2);
  builder.addWeight("w", {1, 2, 3});
  builder.addWeight("v", {4});
  builder.addState({"s", "4"});
  builder.addEntryPoint("main", {{"x", "d0"}}, {{"y", "d0 2 *"}});
  builder.addProgram("p").constants = {16};
  builder.entryPlan().arena_blocks = {64};
  builder.dispatch(builder.entryPlan(), "d0 4 ceildiv",
                   {reads(Space::Input, 0, 8), writes(Space::Output, 0, 16)},
                   "");
  builder.dispatch(builder.addInitPlan(), "1",
                   {reads(Space::Weight, 0, 3), writes(Space::Constant, 0, 4)},
                   "");
  builder.dispatch(builder.addCheck({1}, {2}), "1", {reads(Space::Input, 0, 1)},
                   "");
  return builder;
}

static Result<std::string> readWeight(const ModuleFile &file, size_t index) {
  PUMICE_TRY(file.verifyWeight(index));
  Bytes bytes = file.weight(index);
  return std::string(reinterpret_cast<const char *>(bytes.data()),
                     bytes.size());
}

TEST(ModuleFile, ReadsBackWhatWasWritten) {
  ModuleBuilder builder = sample();
  ModuleFile file = builder.build();
  EXPECT_EQ(describeModule(file.header()), describeModule(builder.module));
  EXPECT_EQ(file.header().weights[1]->offset, 256U);
  EXPECT_EQ(must(readWeight(file, 1)), std::string("\0\0\x80\x40", 4));
  EXPECT_EQ(sample().serialize().size() % 4096, 260U);
  EXPECT_EQ(sample().serialize(), sample().serialize());
}

TEST(ModuleFile, RefusesAHeaderThatWouldUnpackToFarMoreThanItsSize) {
  auto viewWithCopies = [](size_t copies) {
    flatbuffers::FlatBufferBuilder builder;
    auto text = builder.CreateString(std::string(1000, 'x'));
    auto flags = builder.CreateVector(std::vector(copies, text));
    auto version = builder.CreateString("");
    auto none = builder.CreateVector(std::vector<uint32_t>()).o;
    builder.Finish(format::CreateModule(builder, version, flags, none, none,
                                        none, none, none, none));
    Bytes header =
        std::as_bytes(std::span(builder.GetBufferPointer(), builder.GetSize()));
    container::Preamble preamble{container::magic, container::version,
                                 header.size(),
                                 sizeof(preamble) + header.size()};
    preamble.checksum = container::checksum(preamble, header);
    Bytes first = bytesOfValue(preamble);
    std::vector<std::byte> file(first.begin(), first.end());
    file.insert(file.end(), header.begin(), header.end());
    return ModuleFile::view(file);
  };
  EXPECT_TRUE(failsWith(viewWithCopies(1), "needs an entry point"));
  EXPECT_TRUE(failsWith(viewWithCopies(2), "header is malformed"));
}

TEST(ModuleFile, AFailedWriteLeavesTheOldFile) {
  TemporaryFolder folder;
  std::ofstream(folder / "m") << "old";
  ModuleBuilder builder = sample();
  auto tooShort = [](size_t, const WeightSink &sink) {
    return sink(bytesOf("x"));
  };
  EXPECT_TRUE(failsWith(writeModule(folder / "m", builder.module, tooShort),
                        "weight 'w' has 1 bytes; expected 12"));
  EXPECT_EQ(readFile(folder / "m"), "old");
  EXPECT_EQ(folder.fileCount(), 1);
  EXPECT_TRUE(failsWith(builder.write(folder / "absent/m"), "absent/m",
                        ErrorCode::File));
}

TEST(ModuleFile, WritesThroughALink) {
  TemporaryFolder folder;
  std::ofstream(folder / "m") << "old";
  std::filesystem::create_symlink("m", folder / "link");
  must(sample().write(folder / "link"));
  EXPECT_TRUE(std::filesystem::is_symlink(folder / "link"));
  EXPECT_TRUE(ModuleFile::open(folder / "m"));
}

TEST(ModuleFile, SaysWhyAFileIsRefused) {
  TemporaryFolder folder;
  EXPECT_TRUE(failsWith(ModuleFile::open(folder / "absent"), "No such file"));
  EXPECT_TRUE(failsWith(ModuleFile::open(folder / ""), "Is a directory"));
  std::ofstream(folder / "empty").close();
  EXPECT_TRUE(failsWith(ModuleFile::open(folder / "empty"),
                        "empty: not a Pumice module"));

  std::string bytes = sample().serialize();
  for (size_t size = 1; size < bytes.size(); ++size)
    ASSERT_TRUE(failsWith(ModuleFile::view(bytesOf(bytes).first(size)),
                          "truncated", ErrorCode::InvalidModule));
  EXPECT_TRUE(failsWith(ModuleFile::view(bytesOf(bytes + 'x')), "corrupt"));
  bytes[offsetof(container::Preamble, version)] = 3;
  EXPECT_TRUE(failsWith(ModuleFile::view(bytesOf(bytes)), "version 3, newer"));
}

TEST(ModuleFile, AnyChangeToTheHeaderIsCaught) {
  std::string bytes = sample().serialize();
  container::Preamble preamble;
  std::memcpy(&preamble, bytes.data(), sizeof(preamble));
  for (size_t i = 0; i < sizeof(preamble) + preamble.headerBytes; ++i) {
    bytes[i] ^= 0x10;
    ASSERT_FALSE(ModuleFile::view(bytesOf(bytes))) << i;
    bytes[i] ^= 0x10;
  }
}

TEST(ModuleFile, SurvivesCorruptionThatPassesTheChecksum) {
  ModuleBuilder builder = sample();
  // Most changes would otherwise land in the kernels, which are opaque.
  for (const auto &kernel : builder.module.programs[0]->kernels)
    kernel->spirv.resize(5);
  const std::string original = builder.serialize();
  container::Preamble preamble;
  std::memcpy(&preamble, original.data(), sizeof(preamble));

  std::mt19937 random(1);
  int refused = 0, accepted = 0;
  for (int i = 0; i < 5000; ++i) {
    std::string bytes = original;
    for (int changes = 1 + i % 3; changes > 0; --changes)
      bytes[sizeof(preamble) + random() % preamble.headerBytes] =
          static_cast<char>(i % 2 ? random() : random() % 8);
    preamble.checksum = container::checksum(
        preamble,
        bytesOf(bytes).subspan(sizeof(preamble), preamble.headerBytes));
    std::memcpy(bytes.data(), &preamble, sizeof(preamble));

    Result<ModuleFile> file = ModuleFile::view(bytesOf(bytes));
    ++(file ? accepted : refused);
    if (!file)
      continue;
    // Whatever is accepted must be safe to use.
    describeModule(file->header());
    for (size_t weight = 0; weight < file->header().weights.size(); ++weight)
      std::ignore = readWeight(*file, weight);
  }
  EXPECT_GT(refused, 2000);
  EXPECT_GT(accepted, 100);
}

namespace {

/// A valid module, for each test to spoil in one way at a time.
class Verifier : public testing::Test {
protected:
  /// Checks the message, then undoes the change.
  template <typename T>
  void expectRefused(T &field, std::type_identity_t<T> value,
                     const char *message) {
    std::swap(field, value);
    EXPECT_TRUE(
        failsWith(verifyModule(module, 12), message, ErrorCode::InvalidModule))
        << message;
    std::swap(field, value);
    must(verifyModule(module, 12));
  }

  format::ModuleT module = sample().module;
  format::ProgramT &program = *module.programs[0];
  format::DispatchT &dispatch = *program.entry_plans[0]->dispatches[0];
};

} // namespace

TEST_F(Verifier, ChecksTheSignature) {
  format::EntryPointT &entry = *module.entry_points[0];
  expectRefused(module.dimensions[0]->step, 0, "dimension 'n'");
  expectRefused(module.dimensions[0]->max, 9, "do not lead from 2 to 9");
  expectRefused(module.weights[0]->offset, 4, "weight 'w' is not aligned");
  expectRefused(module.weights[0]->bytes, 13, "do not fit in 12");
  expectRefused(module.states[0]->element_type, format::ElementType{99},
                "state: tensor 's': unknown element type 99");
  expectRefused(entry.inputs[0]->shape[0], parseSize("8"),
                "no input gives dimension 'n' its value");
  expectRefused(entry.outputs[0]->shape[0], parseSize("1099511627776"),
                "tensor 'y': larger than the limit");
  expectRefused(module.programs, {}, "needs an entry point and a program");
}

TEST_F(Verifier, ChecksPrograms) {
  expectRefused(program.requirements->features, {"magic"}, "feature 'magic'");
  expectRefused(program.requirements->workgroups, {1}, "three axes");
  expectRefused(program.requirements->push_constant_bytes, 8,
                "2 arguments exceed");
  expectRefused(program.kernels[0]->spirv[0], 0, "not SPIR-V");
  expectRefused(program.kernels[0]->subgroup_size, 32, "pins subgroups of 32");
  expectRefused(program.entry_plans, {}, "0 plans for 1 entry points");
  expectRefused(program.constants[0], UINT64_MAX, "exceed the limit");
}

TEST_F(Verifier, ChecksDispatches) {
  expectRefused(
      dispatch.kernel, 3,
      "program 'p': entry point 'main': dispatch 0: there is no kernel 3");
  expectRefused(dispatch.arguments, {}, "takes 2 arguments, not 0");
  expectRefused(dispatch.grid, {}, "three axes");
  expectRefused(dispatch.grid[1], parseSize("d0"), "has 8 workgroups");

  format::Buffer &argument = dispatch.arguments[0];
  expectRefused(argument, reads(Space{99}, 0, 1), "unknown space 99");
  expectRefused(argument, reads(Space::State, 1, 1), "there is no State 1");
  expectRefused(argument, reads(Space::Input, 0, 9), "do not fit in 32");
  expectRefused(argument, reads(Space::Parameters, 0, 3), "do not fit in 8");
  expectRefused(argument, {Space::Arena, false, 0, UINT64_MAX, 2},
                "do not fit");
  for (Space space : {Space::Weight, Space::Constant, Space::Input})
    expectRefused(argument, writes(space, 0, 1), "is read-only");

  format::DispatchT &init = *program.init[0]->dispatches[0];
  expectRefused(init.arguments[0], reads(Space::Input, 0, 1),
                "cannot use Input");
  expectRefused(init.grid[0], parseSize("d0"), "no input gives dimension 'n'");
  expectRefused(program.checks[0]->plan->dispatches[0]->arguments[0],
                reads(Space::Weight, 0, 1), "check 'known'");
}
