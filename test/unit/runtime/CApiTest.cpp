#include "ModuleBuilder.h"

#include "pumice/pumice.hpp"

#include <thread>

using namespace pumice::test;
namespace v1 = pumice::v1;
using pumice::format::Buffer;
using pumice::format::Flow;
using Values = std::vector<float>;

static v1::Module loadBytes(const v1::Device &device, std::string_view bytes,
                            const PumiceModuleOptions &options = {}) {
  return v1::Module::load(device, v1::File(bytes.data(), bytes.size()),
                          options);
}

static testing::AssertionResult gives(PumiceStatus found, PumiceStatus expected,
                                      std::string_view part) {
  std::string_view message = pumice_last_error();
  if (found == expected && message.find(part) != message.npos)
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << found << ": " << message;
}

TEST(CApi, DescribesAndRunsAModule) {
  std::string log;
  auto device =
      v1::Device::open({.log =
                            [](void *user, PumiceLogLevel, const char *text) {
                              *static_cast<std::string *>(user) += text;
                            },
                        .user = &log,
                        .validate = 1});
  // At an odd address, as an array in a program may be.
  std::string shifted = ' ' + concatenate().serialize();
  v1::File file(shifted.data() + 1, shifted.size() - 1);
  PumiceBounds bounds{"n", 0, 5};
  PumiceModuleOptions options{.bounds = &bounds, .bound_count = 1};
  EXPECT_EQ(v1::Module::estimate(device, file, options).inputs_and_outputs,
            768U);
  auto module = v1::Module::load(device, file, options);
  EXPECT_NE(log.find(device.info().name), log.npos);
  EXPECT_NE(log.find("chose program 0"), log.npos);
  EXPECT_STREQ(module.info().program_name, "portable");
  EXPECT_EQ(module.entry(module.findEntry("main")).input_count, 2U);
  EXPECT_STREQ(module.input(1).name, "z");
  EXPECT_EQ(module.output(0).type.shape[0], -1);
  EXPECT_EQ(module.output(0).largest.shape[0], 8);

  int64_t shape[] = {2};
  PumiceType pair = v1::makeType(PUMICE_F32, shape);
  Values x = {1, 2}, y(4);
  v1::Tensor z(device, pair);
  z.upload(Values{3, 4});
  v1::Session session(module);
  v1::Run run{{v1::input(pair, x), v1::input(z)}, {v1::output(y)}};
  session.run(run);
  EXPECT_EQ(y, (Values{3, 4, 5, 6}));

  v1::Tensor result(device, session.outputType(run, 0));
  EXPECT_EQ(pumice_type_bytes(result.type()), 16U);
  x = {0, 0};
  run.outputs = {v1::output(result)};
  session.start(run);
  while (!session.isDone())
    std::this_thread::yield();
  session.wait();
  result.download(y);
  EXPECT_EQ(y, (Values{2, 2, 5, 6}));

  run.cancelled = [] { return true; };
  PumiceRun view = run.view();
  EXPECT_TRUE(gives(pumice_session_run(session.get(), &view), PUMICE_CANCELLED,
                    "cancelled"));
  EXPECT_THROW(session.start(run), v1::Exception);
  // The session is released while this runs.
  run.cancelled = {};
  session.start(run);
}

TEST(CApi, GivesACodeAndAMessageForBadInput) {
  PumiceFile *file = nullptr;
  std::string bytes = addOne().serialize();
  EXPECT_TRUE(gives(pumice_file_open("/missing/größe", &file),
                    PUMICE_FILE_ERROR, "'/missing/größe'"));
  EXPECT_TRUE(gives(pumice_file_from_memory(bytes.data(), 100, &file),
                    PUMICE_INVALID_MODULE, "truncated"));
  std::string newer = bytes;
  newer[8] = 99;
  EXPECT_TRUE(gives(pumice_file_from_memory(newer.data(), newer.size(), &file),
                    PUMICE_INVALID_MODULE, "update Pumice"));
  auto invalid = [](PumiceStatus status, std::string_view part) {
    return gives(status, PUMICE_INVALID_ARGUMENT, part);
  };
  EXPECT_TRUE(invalid(pumice_file_open(nullptr, &file), "'path' is NULL"));
  EXPECT_TRUE(invalid(pumice_file_open("x", nullptr), "result' is NULL"));
  EXPECT_TRUE(invalid(pumice_session_run(nullptr, nullptr), "'session'"));

  PumiceDevice *opened = nullptr;
  PumiceDeviceOptions options{.size = sizeof(options), .selector = "nothing"};
  EXPECT_TRUE(gives(pumice_device_open(&options, &opened), PUMICE_NO_DEVICE,
                    "the devices are"));
  options.disabled_features = "float16, matrices";
  EXPECT_TRUE(invalid(pumice_device_open(&options, &opened), "'matrices'"));

  auto module = loadBytes(v1::Device::open(), bytes);
  PumiceTensorInfo info{sizeof(info)};
  EXPECT_TRUE(invalid(pumice_module_describe_input(module.get(), 0, 1, &info),
                      "no input 1"));
  v1::Session session(module);
  int64_t shape[] = {4};
  Values x(4);
  auto runWith = [&](PumiceInput input) {
    v1::Run run{{input}, {PumiceOutput{}}};
    PumiceRun view = run.view();
    return pumice_session_run(session.get(), &view);
  };
  EXPECT_TRUE(invalid(runWith({{13, 1, shape}, x.data(), 16}), "type 13"));
  EXPECT_TRUE(invalid(runWith({{0, 1, nullptr}, x.data(), 16}), "shape"));
  EXPECT_TRUE(invalid(runWith({{0, 1, shape}, nullptr, 16}), "data"));
  EXPECT_TRUE(invalid(runWith({{0, 1, shape}, x.data(), 12}), "16 bytes"));
  EXPECT_EQ(runWith({{0, 1, shape}, x.data(), 16}), PUMICE_OK);
}

TEST(CApi, StructuresMayBeOlderOrNewer) {
  struct Newer {
    PumiceDeviceOptions known;
    int64_t added;
  } options{{sizeof(Newer)}, 1};
  PumiceDevice *opened = nullptr;
  EXPECT_TRUE(gives(pumice_device_open(&options.known, &opened),
                    PUMICE_UNSUPPORTED, "update the library"));
  options = {{0}, 0};
  EXPECT_TRUE(gives(pumice_device_open(&options.known, &opened),
                    PUMICE_INVALID_ARGUMENT, "sizeof"));
  options = {{sizeof(Newer)}, 0};
  v1::check(pumice_device_open(&options.known, &opened));
  pumice_device_release(opened);
  options.known = {.size = offsetof(PumiceDeviceOptions, disabled_features),
                   .disabled_features = "never read"};
  v1::check(pumice_device_open(&options.known, &opened));

  v1::Device device(opened);
  PumiceDeviceInfo older{.size = offsetof(PumiceDeviceInfo, driver)};
  v1::check(pumice_device_describe(opened, &older));
  EXPECT_EQ(older.driver, nullptr);
  std::string names;
  v1::check(pumice_list_devices(
      [](void *user, const PumiceDeviceInfo *info) {
        *static_cast<std::string *>(user) += info->name;
      },
      &names));
  EXPECT_NE(names.find(older.name), names.npos);
}

TEST(CApi, SeveralThreadsLoadAndRunSeveralModules) {
  TemporaryFolder folder;
  std::string cache = folder / "cache";
  auto device =
      v1::Device::open({.cache_folder = cache.c_str(), .validate = 1});
  std::string incrementing = addOne().serialize();
  auto joining = loadBytes(device, concatenate().serialize());

  auto work = [&](float seed) {
    v1::Session increment(loadBytes(device, incrementing)), join(joining);
    int64_t two[] = {2}, four[] = {4};
    for (int i = 0; i < 25; ++i) {
      Values x(2, seed + i), y(4);
      PumiceInput half = v1::input(v1::makeType(PUMICE_F32, two), x);
      v1::Tensor joined(device, v1::makeType(PUMICE_F32, four));
      join.start({{half, half}, {v1::output(joined)}});
      increment.run({{v1::input(joined)}, {v1::output(y)}});
      join.wait();
      EXPECT_EQ(y, Values(4, seed + i + 3));
      // Each thread has its own latest error.
      std::string name = std::to_string(seed);
      size_t entry = 0;
      EXPECT_TRUE(
          gives(pumice_module_find_entry(joining.get(), name.c_str(), &entry),
                PUMICE_INVALID_ARGUMENT, name));
    }
  };
  std::vector<std::jthread> threads;
  for (float seed : {100, 200, 300, 400})
    threads.emplace_back(work, seed);
}

TEST(CApi, CancelsALoopThatNeverEnds) {
  ModuleBuilder builder;
  builder.addEntryPoint("main", {{"go", "1"}}, {{"y", "1"}});
  builder.addProgram("portable");
  builder.mark(Flow::While, Buffer(Space::Input, false, 0, 3, 1));
  builder.dispatch(builder.entryPlan(), "1", {writes(Space::Output, 0, 1)},
                   "a[0] = 1;");
  builder.mark(Flow::End);
  v1::Session session(
      loadBytes(v1::Device::open({.validate = 1}), builder.serialize()));

  int64_t shape[] = {1};
  Values go = {1}, y(1);
  v1::Run run{{v1::input(v1::makeType(PUMICE_F32, shape), go)},
              {v1::output(y)}};
  run.cancelled = [asked = 0]() mutable { return ++asked > 20; };
  PumiceRun view = run.view();
  EXPECT_TRUE(gives(pumice_session_run(session.get(), &view), PUMICE_CANCELLED,
                    "after 20 submissions"));
  go[0] = 0;
  run.cancelled = {};
  session.run(run);
}

TEST(CApi, GivesTheRealSizeOfAMeasuredOutput) {
  ModuleBuilder builder;
  builder.addDimension("n", 0, 4);
  builder.addEntryPoint("main", {{"x", "1"}}, {{"y", "d0"}});
  builder.addProgram("portable");
  builder.entryPlan().arena_blocks = {4};
  builder.dispatch(builder.entryPlan(), "1",
                   {reads(Space::Input, 0, 1), writes(Space::Arena, 0, 1)},
                   "b[0] = intBitsToFloat(int(a[0]));");
  builder.mark(Flow::Measure, reads(Space::Arena, 0, 1));
  builder.dispatch(
      builder.entryPlan(), "d0",
      {writes(Space::Output, 0, 4), reads(Space::Parameters, 0, 2)},
      "if (i < b[1]) a[i] = b[1];");
  builder.mark(Flow::End);
  v1::Session session(
      loadBytes(v1::Device::open({.validate = 1}), builder.serialize()));

  int64_t shape[] = {1};
  Values x = {2}, y(4, -1);
  v1::Run run{{v1::input(v1::makeType(PUMICE_F32, shape), x)}, {v1::output(y)}};
  EXPECT_EQ(session.outputType(run, 0).shape[0], 4);
  session.run(run);
  EXPECT_EQ(session.resultType(0, 0).shape[0], 2);
  EXPECT_EQ(y, (Values{2, 2, -1, -1}));
  x[0] = 5;
  PumiceRun view = run.view();
  EXPECT_TRUE(gives(pumice_session_run(session.get(), &view),
                    PUMICE_EXECUTION_ERROR,
                    "computed 5 for the dimension 'n'"));
}
