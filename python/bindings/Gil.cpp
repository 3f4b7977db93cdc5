#include "Bindings.h"

#include <atomic>
#include <pthread.h>
#include <thread>

namespace pumice::python {

/// How many threads are in the runtime.
static std::atomic<int> working = 0;
static unsigned long mainThread = 0;

static void nap() { std::this_thread::sleep_for(std::chrono::milliseconds(5)); }

ReleasedGil::ReleasedGil() {
  ++working;
  state = PyEval_SaveThread();
}

ReleasedGil::~ReleasedGil() {
  --working;
  try {
    PyEval_RestoreThread(state);
  } catch (...) {
    // An exiting interpreter ends its daemon threads here, by unwinding them.
    // That would abort in C++ frames, so this one waits for the process to end.
    while (true)
      nap();
  }
}

bool shouldStop() {
  // Only the main thread handles signals.
  if (PyThread_get_thread_ident() != mainThread)
    return !Py_IsInitialized();
  nb::gil_scoped_acquire acquire;
  return PyErr_CheckSignals() != 0;
}

void watchThreads() {
  mainThread = nb::cast<unsigned long>(
      nb::module_::import_("threading").attr("main_thread")().attr("ident"));
  pthread_atfork(nullptr, nullptr, [] {
    working = 0;
    mainThread = PyThread_get_thread_ident();
  });
  // Drivers are torn down at exit, so wait for threads that are inside one.
  Py_AtExit([] {
    while (working > 0)
      nap();
  });
}

} // namespace pumice::python
