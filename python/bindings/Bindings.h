#ifndef PUMICE_PYTHON_BINDINGS_H
#define PUMICE_PYTHON_BINDINGS_H

// A thin layer: python/pumice checks arguments, locks sessions and keeps owners
// alive. _pumice.pyi declares what is here.

#include "pumice/Runtime/Device.h"

#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

namespace pumice::python {

namespace nb = nanobind;

void bindDLPack(nb::module_ &module);
void bindDevice(nb::module_ &module);
void bindModule(nb::module_ &module);
void bindSession(nb::module_ &module);
void bindSizes(nb::module_ &module);

/// Keeps a message for `flushLog`. Taking the GIL at once could deadlock, as
/// the runtime may hold a lock.
void keepLog(LogLevel level, std::string_view message);
void flushLog();

/// Raises the `pumice.Error` that stands for the error's code.
[[noreturn]] void raiseError(const Error &error);

template <typename T>
T unwrap(Result<T> result) {
  flushLog();
  if (!result)
    raiseError(result.error());
  if constexpr (!std::is_void_v<T>)
    return std::move(*result);
}

/// Lets other threads run, like nb::gil_scoped_release, and is safe in a daemon
/// thread while Python exits. Needs `watchThreads` to have been called.
class ReleasedGil {
public:
  ReleasedGil();
  ReleasedGil(const ReleasedGil &) = delete;
  ~ReleasedGil();

private:
  PyThreadState *state;
};

void watchThreads();
/// Without the GIL: whether a signal handler has raised, or Python is exiting.
bool shouldStop();

/// Lets other threads run during `work`, which returns a Result.
template <typename Work>
auto withoutGil(const Work &work) {
  return unwrap([&] {
    ReleasedGil released;
    return work();
  }());
}

} // namespace pumice::python

#endif // PUMICE_PYTHON_BINDINGS_H
