#include "Errors.h"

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

void raiseError(const Error &error) {
  // Paths and names in a message need not be UTF-8.
  nb::bytes message(error.message.data(), error.message.size());
  nb::object type =
      nb::module_::import_("pumice._errors").attr(classFor(error.code));
  PyErr_SetObject(type.ptr(), message.attr("decode")("utf-8", "replace").ptr());
  throw nb::python_error();
}

} // namespace pumice::python
