#include "DeviceTest.h"

#include "Runtime/PipelineCache.h"

using namespace pumice;
using namespace pumice::test;
namespace fs = std::filesystem;

namespace {

class Cache : public testing::Test {
protected:
  /// Loads and checks the module, and says whether its pipelines were cached.
  bool load() {
    warnings.clear();
    Module module = must(Module::load(own, file));
    Session session = must(Session::create(module));
    EXPECT_EQ(must(run(session, {Floats(4, 1)})), Floats(4, 2));
    return module.loadTimes().pipelinesWereCached;
  }

  TemporaryFolder root;
  std::string folder = root / "new/größe", warnings;
  ModuleFile file = addOne().build();
  Device own = must(Device::open(
      {.cacheFolder = folder, .log = [this](LogLevel level, auto message) {
         if (level == LogLevel::Warning)
           warnings += message;
       }}));
};

} // namespace

TEST_F(Cache, ServesTheSameKernelsOnly) {
  EXPECT_FALSE(load());
  EXPECT_TRUE(load());
  EXPECT_EQ(warnings, "");
  Module other = must(Module::load(own, concatenate().build()));
  EXPECT_FALSE(other.loadTimes().pipelinesWereCached);
  EXPECT_TRUE(load());
}

TEST_F(Cache, ReplacesADamagedFile) {
  load();
  fs::path path = *fs::directory_iterator(folder);
  std::string good = readFile(path), flipped = good;
  flipped.back() ^= 1;
  for (const std::string &bad :
       {flipped, good.substr(0, good.size() - 1), good + "x", std::string()}) {
    std::ofstream(path, std::ios::binary) << bad;
    EXPECT_FALSE(load());
    EXPECT_TRUE(warnings.starts_with("ignoring the damaged pipeline cache"));
    EXPECT_TRUE(load());
  }
}

TEST_F(Cache, OnlyWarnsIfItCannotBeWritten) {
  std::ofstream(root / "new") << "not a folder";
  EXPECT_FALSE(load());
  EXPECT_TRUE(warnings.starts_with("the pipelines were not cached: cannot"));
}

TEST(CachePruning, RemovesItsOwnOldestFiles) {
  TemporaryFolder folder;
  auto time = fs::file_time_type::clock::now();
  for (const char *name : {"theirs", "b.pipelines", "a.pipelines"}) {
    std::ofstream(folder / name) << "1234";
    fs::last_write_time(folder / name, time += std::chrono::minutes(1));
  }
  prunePipelineCaches(folder / "", 7);
  EXPECT_EQ(folder.fileCount(), 2);
  EXPECT_FALSE(fs::exists(folder / "b.pipelines"));
}
