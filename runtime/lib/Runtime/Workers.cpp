#include "pumice/Runtime/Workers.h"

#include <algorithm>
#include <atomic>

using namespace pumice;

struct Workers::Loop {
  Loop(size_t count, const std::function<void(size_t)> &body)
      : count(count), body(body) {}

  /// An exception is kept for the caller, and ends the loop early.
  void work() noexcept {
    try {
      for (size_t i = next++; i < count; i = next++)
        body(i);
    } catch (...) {
      next = count;
      if (!failed.test_and_set())
        exception = std::current_exception();
    }
  }

  const size_t count;
  const std::function<void(size_t)> &body;
  std::atomic<size_t> next = 0;
  /// Those at work on it now. Guarded by the mutex.
  size_t helpers = 0;
  std::atomic_flag failed;
  std::exception_ptr exception;
};

Workers::~Workers() {
  std::unique_lock lock(mutex);
  stopping = true;
  lock.unlock();
  wanted.notify_all();
  for (std::thread &thread : threads)
    thread.join();
}

void Workers::help() {
  std::unique_lock lock(mutex);
  while (true) {
    wanted.wait(lock, [&] { return stopping || !vacancies.empty(); });
    if (stopping)
      return;
    Loop &loop = *vacancies.back();
    vacancies.pop_back();
    ++loop.helpers;
    lock.unlock();
    loop.work();
    lock.lock();
    if (--loop.helpers == 0)
      finished.notify_all();
  }
}

void Workers::share(size_t count, const std::function<void(size_t)> &body,
                    size_t maxThreads) {
  static const size_t cores = std::thread::hardware_concurrency();
  size_t width = std::min({cores, count, maxThreads});
  if (width < 2) {
    for (size_t i = 0; i < count; ++i)
      body(i);
    return;
  }

  Loop loop(count, body);
  std::unique_lock lock(mutex);
  while (threads.size() < width - 1)
    threads.emplace_back([this] { help(); });
  vacancies.insert(vacancies.end(), width - 1, &loop);
  lock.unlock();
  for (size_t i = 1; i < width; ++i)
    wanted.notify_one();
  loop.work();

  lock.lock();
  std::erase(vacancies, &loop);
  finished.wait(lock, [&] { return loop.helpers == 0; });
  if (loop.exception)
    std::rethrow_exception(loop.exception);
}
