#ifndef PUMICE_RUNTIME_STOPWATCH_H
#define PUMICE_RUNTIME_STOPWATCH_H

#include <chrono>

namespace pumice {

class Stopwatch {
public:
  double seconds() const {
    return std::chrono::duration<double>(Clock::now() - start).count();
  }
  /// Gives the seconds so far, and starts again.
  double lap() {
    double elapsed = seconds();
    start = Clock::now();
    return elapsed;
  }

private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start = Clock::now();
};

} // namespace pumice

#endif // PUMICE_RUNTIME_STOPWATCH_H
