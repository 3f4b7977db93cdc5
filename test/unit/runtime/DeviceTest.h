#ifndef PUMICE_TEST_DEVICETEST_H
#define PUMICE_TEST_DEVICETEST_H

#include "ModuleBuilder.h"
#include "pumice/Runtime/Session.h"

namespace pumice::test {

using Floats = std::vector<float>;

/// The best device, with validation on, shared because it is slow to open.
const Device &device();

inline Session start(ModuleBuilder &builder,
                     const ModuleOptions &options = {}) {
  return must(
      Session::create(must(Module::load(device(), builder.build(), options))));
}

inline DeviceTensor toDevice(const Floats &values,
                             const Device &on = device()) {
  int64_t size = std::ssize(values);
  return must(DeviceTensor::copyOf(
      on, {ElementType::F32, {&size, 1}, std::as_bytes(std::span(values))}));
}

inline Floats toHost(const DeviceTensor &tensor) {
  Floats values(tensor.type().bytes / sizeof(float));
  must(tensor.download(std::as_writable_bytes(std::span(values))));
  return values;
}

/// For a list of inputs or outputs, written in braces.
using Inputs = std::vector<Input>;
using Outputs = std::vector<Output>;

/// Runs an entry point on vectors, and gives its first output.
inline Result<Floats> run(Session &session, const std::vector<Floats> &inputs,
                          size_t entry = 0) {
  std::vector<int64_t> sizes(inputs.size());
  std::vector<TensorView> views;
  for (size_t i = 0; i < inputs.size(); ++i) {
    sizes[i] = std::ssize(inputs[i]);
    views.push_back({ElementType::F32,
                     {&sizes[i], 1},
                     std::as_bytes(std::span(inputs[i]))});
  }
  PUMICE_ASSIGN(auto outputs, session.run(entry, views));
  const auto *first = reinterpret_cast<const float *>(outputs[0].data.data());
  EXPECT_EQ(outputs[0].shape[0], outputs[0].elementCount());
  return Floats(first, first + outputs[0].elementCount());
}

} // namespace pumice::test

#endif // PUMICE_TEST_DEVICETEST_H
