#include "PipelineCache.h"

#include "Plans.h"
#include "pumice/Format/File.h"

#include <algorithm>

#define XXH_INLINE_ALL
#include <xxhash.h>

using namespace pumice;
namespace fs = std::filesystem;

static constexpr const char *extension = ".pipelines";
static constexpr uint64_t maxFolderBytes = uint64_t{512} << 20;

static uint64_t hash(Bytes bytes, uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

static uint64_t makeKey(const PhysicalDevice &device,
                        const format::ProgramT &program,
                        VkPipelineCreateFlags flags) {
  std::string settings =
      concat(device.info.name, ' ', device.info.driver, ' ', flags);
  for (Feature feature : device.info.reported.features)
    settings += featureName(feature);
  uint64_t key = hash(std::as_bytes(std::span(settings)), 0);
  key = hash(std::as_bytes(std::span(device.cacheIdentity)), key);
  for (uint32_t index : findUsedKernels(program)) {
    const format::KernelT &kernel = *program.kernels[index];
    key = hash(std::as_bytes(std::span(kernel.spirv)),
               key + kernel.subgroup_size);
  }
  return key;
}

/// A file is a checksum and then the driver's data. Drivers check only their
/// header, and may crash on a damaged body.
static Bytes findData(Bytes file, uint64_t key) {
  if (file.size() <= sizeof(uint64_t))
    return {};
  Bytes data = file.subspan(sizeof(uint64_t));
  uint64_t checksum = hash(data, key);
  return std::ranges::equal(file.first(sizeof(checksum)),
                            bytesOfValue(checksum))
             ? data
             : Bytes();
}

Result<PipelineCache> PipelineCache::open(const Context &context,
                                          const format::ProgramT &program,
                                          VkPipelineCreateFlags flags) {
  PipelineCache result;
  result.context = &context;
  if (context.options.cacheFolder.empty())
    return result;
  result.key = makeKey(context.physical, program, flags);
  result.path =
      context.options.cacheFolder / concat(std::hex, result.key, extension);

  Result<MappedFile> file = MappedFile::open(result.path);
  Bytes data = file ? findData(file->bytes(), result.key) : Bytes();
  result.found = !data.empty();
  std::error_code ignored;
  if (result.found)
    fs::last_write_time(result.path, fs::file_time_type::clock::now(), ignored);
  else if (file)
    context.log(LogLevel::Warning, "ignoring the damaged pipeline cache '",
                printPath(result.path), "'");

  VkPipelineCacheCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
      .initialDataSize = data.size(),
      .pInitialData = data.data()};
  PUMICE_ASSIGN(result.cache, PUMICE_VK_CREATE(context, PipelineCache, info));
  return result;
}

Result<> PipelineCache::write() const {
  size_t size = 0;
  PUMICE_TRY(PUMICE_VK(*context, vkGetPipelineCacheData, context->device, get(),
                       &size, nullptr));
  std::vector<std::byte> data(size);
  PUMICE_TRY(PUMICE_VK(*context, vkGetPipelineCacheData, context->device, get(),
                       &size, data.data()));
  data.resize(size);

  std::error_code ignored;
  fs::create_directories(path.parent_path(), ignored);
  PUMICE_ASSIGN(OutputFile file, OutputFile::create(path));
  PUMICE_TRY(file.write(bytesOfValue(hash(data, key))));
  PUMICE_TRY(file.write(data));
  return file.commit();
}

void PipelineCache::save() const {
  if (!cache || found)
    return;
  if (Result<> written = write(); !written)
    context->log(LogLevel::Warning,
                 "the pipelines were not cached: ", written.error().message);
  prunePipelineCaches(path.parent_path(), maxFolderBytes);
}

void pumice::prunePipelineCaches(const fs::path &folder, uint64_t maxBytes) {
  // Other processes may be pruning too, so any file can vanish.
  std::vector<std::tuple<fs::file_time_type, uint64_t, fs::path>> files;
  std::error_code error, vanished;
  for (fs::directory_iterator each(folder, error), end; each != end;
       each.increment(error)) {
    if (each->path().extension() != extension)
      continue;
    if (uint64_t bytes = each->file_size(vanished); !vanished)
      files.emplace_back(each->last_write_time(vanished), bytes, each->path());
  }
  std::ranges::sort(files, std::greater());
  uint64_t total = 0;
  for (const auto &[time, bytes, path] : files) {
    total += bytes;
    if (total > maxBytes)
      fs::remove(path, vanished);
  }
}
