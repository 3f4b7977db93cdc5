#ifndef PUMICE_PYTHON_ERRORS_H
#define PUMICE_PYTHON_ERRORS_H

#include "pumice/Format/Result.h"

#include <nanobind/nanobind.h>

namespace pumice::python {

namespace nb = nanobind;

/// Raises the `pumice.Error` that stands for the error's code.
[[noreturn]] void raiseError(const Error &error);

template <typename T>
T unwrap(Result<T> result) {
  if (!result)
    raiseError(result.error());
  if constexpr (!std::is_void_v<T>)
    return std::move(*result);
}

/// Lets other threads run during `work`, which returns a Result.
template <typename Work>
auto withoutGil(const Work &work) {
  return unwrap([&] {
    nb::gil_scoped_release release;
    return work();
  }());
}

} // namespace pumice::python

#endif // PUMICE_PYTHON_ERRORS_H
