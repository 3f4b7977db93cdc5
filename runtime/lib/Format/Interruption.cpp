#include "pumice/Format/Interruption.h"

#include "pumice/Format/File.h"

#ifdef _WIN32

void pumice::endCleanlyWhenInterrupted() {}

#else

#include <csignal>
#include <thread>
#include <unistd.h>

/// Unlike a signal handler, a thread may take locks and allocate.
static void awaitSignal(sigset_t signals) {
  int number = 0;
  sigwait(&signals, &number);
  pumice::OutputFile::abandonAll();
  std::signal(number, SIG_DFL);
  pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
  std::raise(number);
}

static void awaitOrphaning(const std::string &parent) {
  while (std::to_string(getppid()) == parent)
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  pumice::OutputFile::abandonAll();
  std::_Exit(EXIT_FAILURE);
}

void pumice::endCleanlyWhenInterrupted() {
  sigset_t signals;
  sigemptyset(&signals);
  for (int number : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction action{};
    sigaction(number, nullptr, &action);
    // Leave ignored signals ignored, as `nohup` expects.
    if (action.sa_handler != SIG_IGN)
      sigaddset(&signals, number);
  }
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::thread(awaitSignal, signals).detach();
  if (const char *parent = std::getenv("PUMICE_PARENT"))
    std::thread(awaitOrphaning, std::string(parent)).detach();
}

#endif
