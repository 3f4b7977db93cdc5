#ifndef PUMICE_FORMAT_INTERRUPTION_H
#define PUMICE_FORMAT_INTERRUPTION_H

namespace pumice {

/// Makes Ctrl-C, SIGTERM and SIGHUP remove unfinished OutputFiles before they
/// end the process. So does the end of the process that $PUMICE_PARENT names.
/// A tool calls this first, before it has other threads; a library never does.
void endCleanlyWhenInterrupted();

} // namespace pumice

#endif // PUMICE_FORMAT_INTERRUPTION_H
