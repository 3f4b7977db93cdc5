#ifndef PUMICE_RUNTIME_PARALLEL_H
#define PUMICE_RUNTIME_PARALLEL_H

#include <algorithm>
#include <atomic>
#include <functional>
#include <thread>
#include <vector>

namespace pumice {

/// Calls `body` with each index below `count`, on all the host's cores.
inline void parallelFor(size_t count, const std::function<void(size_t)> &body) {
  std::atomic<size_t> next = 0;
  auto work = [&] {
    for (size_t i = next++; i < count; i = next++)
      body(i);
  };
  static const size_t cores = std::thread::hardware_concurrency();
  size_t threads = std::min(cores, count);
  std::vector<std::jthread> helpers;
  for (size_t i = 1; i < threads; ++i)
    helpers.emplace_back(work);
  work();
}

} // namespace pumice

#endif // PUMICE_RUNTIME_PARALLEL_H
