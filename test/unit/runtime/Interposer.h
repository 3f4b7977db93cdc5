#ifndef PUMICE_TEST_INTERPOSER_H
#define PUMICE_TEST_INTERPOSER_H

#include <volk.h>

#include <atomic>
#include <functional>
#include <string_view>

namespace pumice::test {

/// Stands between the runtime and Vulkan, by replacing volk's pointers. One may
/// exist at a time, with one device at a time, which it must outlive.
class Interposer {
public:
  Interposer();
  ~Interposer();

  /// Hears of each call that can fail. Any result but VK_SUCCESS is returned in
  /// place of making the call. Pipelines are built on several threads.
  std::function<VkResult(std::string_view call)> intercept;
  /// Submissions signal, but run nothing, as on a device that is silently lost.
  bool dropsCommands = false;
  /// Objects created, less those destroyed.
  std::atomic<int> liveObjects = 0;
};

} // namespace pumice::test

#endif // PUMICE_TEST_INTERPOSER_H
