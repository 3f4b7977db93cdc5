#ifndef PUMICE_CAPI_BOUNDARY_H
#define PUMICE_CAPI_BOUNDARY_H

// What crosses between C callers and the runtime: errors, structures, handles.

#include "pumice/Runtime/Session.h"
#include "pumice/pumice.h"

#include <algorithm>
#include <cstring>

struct PumiceDevice {
  pumice::Device device;
};

struct PumiceTensor {
  pumice::DeviceTensor tensor;
};

struct PumiceModule {
  /// A tensor's shape with -1 for each dynamic size, and with its upper bound.
  struct Shapes {
    std::vector<int64_t> declared, largest;
  };

  pumice::Module module;
  std::map<const pumice::format::TensorT *, Shapes> shapes;
};

namespace pumice::capi {

/// Keeps the message for pumice_last_error.
PumiceStatus report(PumiceStatus status, std::string_view message);

/// The status of a body that returns a Result<>. No exception escapes.
template <typename Body>
PumiceStatus guard(const Body &body) noexcept {
  try {
    Result<> result = body();
    if (result)
      return PUMICE_OK;
    return report(1 + static_cast<PumiceStatus>(result.error().code),
                  result.error().message);
  } catch (const std::bad_alloc &) {
    return report(PUMICE_OUT_OF_MEMORY, "out of host memory");
  } catch (const std::exception &error) {
    return report(PUMICE_INTERNAL_ERROR, error.what());
  }
}

/// An array may be NULL only if it is empty.
inline Result<> require(const void *pointer, const char *name,
                        size_t count = 1) {
  if (!pointer && count != 0)
    return fail(ErrorCode::InvalidArgument, "'", name, "' is NULL");
  return {};
}

/// Stores a new handle to what `make` gives, or NULL on failure.
template <typename Handle, typename Make>
PumiceStatus create(Handle **handle, const Make &make) {
  return guard([&]() -> Result<> {
    PUMICE_TRY(
        require(static_cast<void *>(handle), "the place for the result"));
    *handle = nullptr;
    PUMICE_ASSIGN(auto made, make());
    *handle = new Handle{std::move(made)};
    return {};
  });
}

Result<> checkIndex(const char *kind, size_t index, size_t count);
Result<> checkSize(size_t size);

/// Reads a structure from a caller whose header may be older or newer.
template <typename T>
Result<T> readSized(const T *given) {
  T value{};
  if (!given)
    return value;
  PUMICE_TRY(checkSize(given->size));
  std::span bytes(reinterpret_cast<const char *>(given), given->size);
  size_t known = std::min(bytes.size(), sizeof(T));
  if (std::ranges::any_of(bytes.subspan(known), std::identity()))
    return fail(ErrorCode::Unsupported,
                "an option is set that Pumice " PUMICE_VERSION
                " does not have; update the library");
  std::memcpy(&value, given, known);
  return value;
}

template <typename T>
Result<> writeSized(T value, T *given) {
  PUMICE_TRY(require(given, "the place for the result"));
  PUMICE_TRY(checkSize(given->size));
  value.size = given->size;
  std::memset(given, 0, value.size);
  std::memcpy(given, &value, std::min(value.size, sizeof(T)));
  return {};
}

Result<TensorType> readType(const PumiceType &type);
PumiceType writeType(ElementType element, std::span<const int64_t> shape);

} // namespace pumice::capi

#define PUMICE_REQUIRE(pointer, ...)                                           \
  PUMICE_TRY(                                                                  \
      ::pumice::capi::require(pointer, #pointer __VA_OPT__(, ) __VA_ARGS__))

#endif // PUMICE_CAPI_BOUNDARY_H
