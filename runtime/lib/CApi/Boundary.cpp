#include "Boundary.h"

using namespace pumice;

// Both enums only grow at the end, so comparing their last values is enough.
static_assert(1 + static_cast<int>(ErrorCode::Cancelled) == PUMICE_CANCELLED);
static_assert(static_cast<int>(ElementType::MAX) == PUMICE_U64);

/// Not a string, since it must work when memory has run out.
static thread_local char lastError[4096];

PumiceStatus capi::report(PumiceStatus status, std::string_view message) {
  lastError[message.copy(lastError, sizeof(lastError) - 1)] = '\0';
  return status;
}

const char *pumice_last_error() { return lastError; }
const char *pumice_version() { return PUMICE_VERSION; }

Result<> capi::checkIndex(const char *kind, size_t index, size_t count) {
  if (index >= count)
    return fail(ErrorCode::InvalidArgument, "there is no ", kind, ' ', index,
                "; there are ", count);
  return {};
}

Result<> capi::checkSize(size_t size) {
  if (size < sizeof(size) || size > 4096 || size % sizeof(size) != 0)
    return fail(ErrorCode::InvalidArgument, "a structure's 'size' is ", size,
                "; set it to the structure's sizeof");
  return {};
}

Result<TensorType> capi::readType(const PumiceType &type) {
  if (type.element < PUMICE_F32 || type.element > PUMICE_U64)
    return fail(ErrorCode::InvalidArgument, "there is no element type ",
                type.element);
  PUMICE_REQUIRE(type.shape, type.rank);
  return makeTensorType(static_cast<ElementType>(type.element),
                        {type.shape, type.rank});
}

PumiceType capi::writeType(ElementType element,
                           std::span<const int64_t> shape) {
  return {static_cast<PumiceElement>(element),
          static_cast<uint32_t>(shape.size()), shape.data()};
}

uint64_t pumice_type_bytes(PumiceType type) {
  uint64_t bytes = 0;
  capi::guard([&] {
    return capi::readType(type).map(
        [&](TensorType read) { bytes = read.bytes; });
  });
  return bytes;
}
