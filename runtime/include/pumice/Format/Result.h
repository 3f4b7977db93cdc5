#ifndef PUMICE_FORMAT_RESULT_H
#define PUMICE_FORMAT_RESULT_H

#include <tl/expected.hpp>

#include <cstdint>
#include <functional>
#include <sstream>
#include <string>

namespace pumice {

/// The cause of a failure, for callers that react to it. Only ever appended to.
enum class ErrorCode : uint8_t {
  InvalidArgument, ///< The caller's input is wrong.
  File,            ///< A file could not be read or written.
  InvalidModule,   ///< A module is truncated, corrupt or too new.
  NoDevice,        ///< There is no driver, or no such device.
  Unsupported,     ///< The device lacks something that the module needs.
  OutOfMemory,
  DeviceLost,
  Vulkan,     ///< Any other failure of a Vulkan call.
  Execution,  ///< A kernel met a bad index in its data.
  Validation, ///< The validation layer or a guard found a fault.
  Cancelled,  ///< The caller gave up a run.
};

struct Error {
  std::string message;
  ErrorCode code = ErrorCode::InvalidArgument;
};

/// tl::expected is [[nodiscard]], so a failure cannot be ignored by accident.
template <typename T = void>
using Result = tl::expected<T, Error>;
using Failure = tl::unexpected<Error>;

/// Joins whatever a stream can print.
template <typename... Parts>
std::string concat(const Parts &...parts) {
  std::ostringstream stream;
  (stream << ... << parts);
  return stream.str();
}

/// "'a', 'b'", or "none".
template <typename Items, typename Name = std::identity>
std::string listQuoted(const Items &items, Name name = {}) {
  std::string text;
  for (const auto &item : items)
    text += concat(text.empty() ? "'" : ", '", std::invoke(name, item), "'");
  return text.empty() ? "none" : text;
}

template <typename... Parts>
[[nodiscard]] Failure fail(ErrorCode code, const Parts &...parts) {
  return Failure(Error{concat(parts...), code});
}

/// Says where a failure happened, as "place: message".
template <typename T, typename... Parts>
Result<T> within(Result<T> result, const Parts &...place) {
  if (!result)
    result.error().message = concat(place..., ": ", result.error().message);
  return result;
}

} // namespace pumice

/// Returns a Result's failure from the enclosing function.
#define PUMICE_TRY(...)                                                        \
  do {                                                                         \
    if (auto tried = (__VA_ARGS__); !tried)                                    \
      return ::pumice::Failure(std::move(tried.error()));                      \
  } while (false)

/// Like PUMICE_TRY, and moves the value into `target`, which may declare it.
#define PUMICE_ASSIGN(target, ...)                                             \
  PUMICE_ASSIGN_VIA(PUMICE_JOIN(result, __LINE__), target, __VA_ARGS__)
#define PUMICE_ASSIGN_VIA(result, target, ...)                                 \
  auto result = (__VA_ARGS__);                                                 \
  if (!(result))                                                               \
    return ::pumice::Failure(std::move((result).error()));                     \
  target = std::move(*(result)) // NOLINT(bugprone-macro-parentheses)
#define PUMICE_JOIN(a, b) PUMICE_JOIN_EXPANDED(a, b)
#define PUMICE_JOIN_EXPANDED(a, b) a##b

#endif // PUMICE_FORMAT_RESULT_H
