#ifndef PUMICE_RUNTIME_PIPELINECACHE_H
#define PUMICE_RUNTIME_PIPELINECACHE_H

#include "Context.h"

namespace pumice {

/// The driver's code for one program's kernels, in a file of the cache folder.
/// Trouble with that file is logged, and fails nothing.
class PipelineCache {
public:
  static Result<PipelineCache> open(const Context &context,
                                    const format::ProgramT &program,
                                    VkPipelineCreateFlags flags);

  /// Null if there is no cache folder.
  VkPipelineCache get() const { return cache.get(); }
  bool wasFound() const { return found; }
  /// Writes the file, unless it was found.
  void save() const;

private:
  Result<> write() const;

  const Context *context = nullptr;
  std::filesystem::path path;
  uint64_t key = 0;
  Owned<VkPipelineCache> cache;
  bool found = false;
};

/// Removes the least recently used cache files, until the rest fit.
void prunePipelineCaches(const std::filesystem::path &folder,
                         uint64_t maxBytes);

} // namespace pumice

#endif // PUMICE_RUNTIME_PIPELINECACHE_H
