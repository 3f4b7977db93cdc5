#ifndef PUMICE_RUNTIME_WORKERS_H
#define PUMICE_RUNTIME_WORKERS_H

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace pumice {

/// Threads that help their callers with loops, started when first needed. They
/// are kept because starting one takes longer than copying a megabyte, and
/// NVIDIA's driver leaks memory for each that builds a pipeline. Thread-safe.
class Workers {
public:
  ~Workers();

  /// Calls `body` with each index below `count`, on at most `maxThreads` cores.
  /// The caller is one of them, so it never waits for another caller's loop.
  template <typename Body>
  void forEach(size_t count, const Body &body, size_t maxThreads = SIZE_MAX) {
    // By reference, so that nothing is allocated.
    share(count, std::cref(body), maxThreads);
  }

private:
  struct Loop;

  void share(size_t count, const std::function<void(size_t)> &body,
             size_t maxThreads);
  void help();

  std::mutex mutex;
  std::condition_variable wanted, finished;
  /// A loop appears once for each thread that it still wants.
  std::vector<Loop *> vacancies;
  bool stopping = false;
  /// Not jthreads, which libc++ lacks before version 20.
  std::vector<std::thread> threads;
};

} // namespace pumice

#endif // PUMICE_RUNTIME_WORKERS_H
