#include "Bindings.h"

namespace pumice::python {

static const char *classFor(ErrorCode code) {
  switch (code) {
  case ErrorCode::InvalidArgument:
    return "ArgumentError";
  case ErrorCode::File:
    return "FileError";
  case ErrorCode::InvalidModule:
    return "ModelError";
  case ErrorCode::NoDevice:
    return "NoDeviceError";
  case ErrorCode::Unsupported:
    return "UnsupportedError";
  case ErrorCode::OutOfMemory:
    return "OutOfMemoryError";
  case ErrorCode::DeviceLost:
    return "DeviceLostError";
  case ErrorCode::Execution:
    return "ExecutionError";
  default:
    return "DeviceError";
  }
}

/// Paths and names in a message need not be UTF-8.
static nb::object decode(std::string_view text) {
  return nb::bytes(text.data(), text.size()).attr("decode")("utf-8", "replace");
}

void raiseError(const Error &error) {
  nb::object type =
      nb::module_::import_("pumice._errors").attr(classFor(error.code));
  PyErr_SetObject(type.ptr(), decode(error.message).ptr());
  throw nb::python_error();
}

static thread_local std::vector<std::pair<LogLevel, std::string>> keptLog;

void keepLog(LogLevel level, std::string_view message) {
  keptLog.emplace_back(level, message);
}

void flushLog() {
  for (const auto &[level, message] : std::exchange(keptLog, {}))
    nb::module_::import_("logging").attr("getLogger")("pumice").attr(
        level == LogLevel::Warning ? "warning" : "info")(decode(message));
}

} // namespace pumice::python

NB_MODULE(_pumice, module) {
  using namespace pumice::python;
  // Objects in Python's global variables may outlive this module harmlessly.
  nb::set_leak_warnings(false);
  watchThreads();
  module.attr("version") = PUMICE_VERSION;
  bindDLPack(module);
  bindDevice(module);
  bindModule(module);
  bindSession(module);
  bindSizes(module);
}
