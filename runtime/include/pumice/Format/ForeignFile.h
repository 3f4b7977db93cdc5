#ifndef PUMICE_FORMAT_FOREIGNFILE_H
#define PUMICE_FORMAT_FOREIGNFILE_H

#include "pumice/Format/File.h"

namespace pumice {

/// For the end of an error about a file that could not be read: "; it is", what
/// the file turns out to be, and what to do about it. Empty if that is unknown.
std::string explainForeignFile(std::string_view contents);

inline std::string explainForeignFile(Bytes contents) {
  return explainForeignFile(std::string_view(
      reinterpret_cast<const char *>(contents.data()), contents.size()));
}

} // namespace pumice

#endif // PUMICE_FORMAT_FOREIGNFILE_H
