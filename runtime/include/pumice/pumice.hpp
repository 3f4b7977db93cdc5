// C++20 over the C API: handles that release themselves, and exceptions.
// pumice.h describes each call.

#ifndef PUMICE_PUMICE_HPP
#define PUMICE_PUMICE_HPP

#include "pumice.h"

#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <stdexcept>
#include <vector>

namespace pumice {
// Keeps these names apart from the runtime's own, at link time.
inline namespace v1 {

struct Exception : std::runtime_error {
  explicit Exception(PumiceStatus status)
      : std::runtime_error(pumice_last_error()), status(status) {}

  PumiceStatus status;
};

inline void check(PumiceStatus status) {
  if (status != PUMICE_OK)
    throw Exception(status);
}

namespace detail {

/// Sets the size of a structure that has one.
template <typename T>
T sized(T value = {}) {
  value.size = sizeof(T);
  return value;
}

/// Calls a function whose last argument receives its result.
template <typename T, typename Function, typename... Arguments>
T fetch(Function function, Arguments... arguments) {
  T result{};
  if constexpr (requires { result.size; })
    result = sized<T>();
  check(function(arguments..., &result));
  return result;
}

template <typename T>
class Handle {
public:
  T *get() const { return handle.get(); }

protected:
  Handle(T *adopted, void (*release)(T *)) : handle(adopted, release) {}

private:
  std::unique_ptr<T, void (*)(T *)> handle;
};

} // namespace detail

/// The shape is not copied.
inline PumiceType makeType(PumiceElement element,
                           std::span<const int64_t> shape) {
  return {element, static_cast<uint32_t>(shape.size()), shape.data()};
}

struct Device : detail::Handle<PumiceDevice> {
  /// Takes ownership, as of a device from pumice_device_borrow.
  explicit Device(PumiceDevice *adopted)
      : Handle(adopted, pumice_device_release) {}
  static Device open(PumiceDeviceOptions options = {}) {
    options = detail::sized(options);
    return Device(detail::fetch<PumiceDevice *>(pumice_device_open, &options));
  }

  PumiceDeviceInfo info() const {
    return detail::fetch<PumiceDeviceInfo>(pumice_device_describe, get());
  }
  void trim() const { check(pumice_device_trim(get())); }
};

struct Tensor : detail::Handle<PumiceTensor> {
  explicit Tensor(PumiceTensor *adopted)
      : Handle(adopted, pumice_tensor_release) {}
  Tensor(const Device &device, PumiceType type)
      : Tensor(detail::fetch<PumiceTensor *>(pumice_tensor_create, device.get(),
                                             type)) {}

  PumiceType type() const {
    return detail::fetch<PumiceType>(pumice_tensor_type, get());
  }
  /// Both take any contiguous range.
  void upload(const auto &values) const {
    std::span all(values);
    check(pumice_tensor_upload(get(), all.data(), all.size_bytes()));
  }
  void download(auto &values) const {
    std::span all(values);
    check(pumice_tensor_download(get(), all.data(), all.size_bytes()));
  }
};

inline PumiceInput input(const Tensor &tensor) {
  return {{}, nullptr, 0, tensor.get()};
}
PumiceInput input(PumiceType type, const auto &values) {
  std::span all(values);
  return {type, all.data(), all.size_bytes(), nullptr};
}
inline PumiceOutput output(const Tensor &tensor) {
  return {nullptr, 0, tensor.get()};
}
PumiceOutput output(std::ranges::contiguous_range auto &values) {
  std::span all(values);
  return {all.data(), all.size_bytes(), nullptr};
}

struct File : detail::Handle<PumiceFile> {
  explicit File(const std::filesystem::path &path)
      : Handle(detail::fetch<PumiceFile *>(
                   pumice_file_open,
                   reinterpret_cast<const char *>(path.u8string().c_str())),
               pumice_file_release) {}
  File(const void *data, size_t bytes)
      : Handle(
            detail::fetch<PumiceFile *>(pumice_file_from_memory, data, bytes),
            pumice_file_release) {}
};

struct Module : detail::Handle<PumiceModule> {
  explicit Module(PumiceModule *adopted)
      : Handle(adopted, pumice_module_release) {}
  static Module load(const Device &device, const File &file,
                     PumiceModuleOptions options = {}) {
    options = detail::sized(options);
    return Module(detail::fetch<PumiceModule *>(
        pumice_module_load, device.get(), file.get(), &options));
  }
  static PumiceMemoryCost estimate(const Device &device, const File &file,
                                   PumiceModuleOptions options = {}) {
    options = detail::sized(options);
    return detail::fetch<PumiceMemoryCost>(pumice_module_estimate, device.get(),
                                           file.get(), &options);
  }

  PumiceModuleInfo info() const {
    return detail::fetch<PumiceModuleInfo>(pumice_module_describe, get());
  }
  size_t findEntry(const char *name) const {
    return detail::fetch<size_t>(pumice_module_find_entry, get(), name);
  }
  PumiceEntryInfo entry(size_t entry = 0) const {
    return detail::fetch<PumiceEntryInfo>(pumice_module_describe_entry, get(),
                                          entry);
  }
  PumiceTensorInfo input(size_t index, size_t entry = 0) const {
    return detail::fetch<PumiceTensorInfo>(pumice_module_describe_input, get(),
                                           entry, index);
  }
  PumiceTensorInfo output(size_t index, size_t entry = 0) const {
    return detail::fetch<PumiceTensorInfo>(pumice_module_describe_output, get(),
                                           entry, index);
  }
};

/// Keep one and change it, and runs allocate nothing.
struct Run {
  std::vector<PumiceInput> inputs;
  std::vector<PumiceOutput> outputs;
  size_t entry = 0;
  /// Must not throw.
  std::function<bool()> cancelled;

  PumiceRun view() const {
    auto ask = [](void *self) -> int32_t {
      return static_cast<const Run *>(self)->cancelled();
    };
    return {sizeof(PumiceRun),
            entry,
            inputs.data(),
            inputs.size(),
            outputs.data(),
            outputs.size(),
            cancelled ? +ask : nullptr,
            const_cast<Run *>(this)};
  }
};

struct Session : detail::Handle<PumiceSession> {
  explicit Session(const Module &module)
      : Handle(
            detail::fetch<PumiceSession *>(pumice_session_create, module.get()),
            pumice_session_release) {}

  PumiceType outputType(const Run &run, size_t index) {
    PumiceRun view = run.view();
    return detail::fetch<PumiceType>(pumice_session_output_type, get(), &view,
                                     index);
  }
  PumiceType resultType(size_t entry, size_t index) {
    return detail::fetch<PumiceType>(pumice_session_result_type, get(), entry,
                                     index);
  }
  void run(const Run &run) {
    PumiceRun view = run.view();
    check(pumice_session_run(get(), &view));
  }
  void start(const Run &run) {
    PumiceRun view = run.view();
    check(pumice_session_start(get(), &view));
  }
  bool isDone() const { return pumice_session_is_done(get()); }
  void wait() { check(pumice_session_wait(get())); }
  /// Null unless the last run overflowed f16.
  const char *overflow() { return pumice_session_overflow(get()); }
  void reset() { check(pumice_session_reset(get())); }
};

} // namespace v1
} // namespace pumice

#endif // PUMICE_PUMICE_HPP
