#ifndef PUMICE_TEST_TESTSUPPORT_H
#define PUMICE_TEST_TESTSUPPORT_H

#include "pumice/Format/File.h"

#include <gtest/gtest.h>

#include <fstream>

namespace pumice::test {

/// The value of a result that must succeed. Throwing ends only the test.
template <typename T>
T must(Result<T> result) {
  if (!result)
    throw std::runtime_error(result.error().message);
  if constexpr (!std::is_void_v<T>)
    return std::move(*result);
}

template <typename T>
testing::AssertionResult failsWith(const Result<T> &result,
                                   std::string_view part,
                                   std::optional<ErrorCode> code = {}) {
  if (result)
    return testing::AssertionFailure() << "it succeeded";
  const Error &error = result.error();
  if (error.message.find(part) == std::string::npos)
    return testing::AssertionFailure() << "it failed with: " << error.message;
  if (code && error.code != *code)
    return testing::AssertionFailure()
           << "its code is " << static_cast<int>(error.code);
  return testing::AssertionSuccess();
}

/// An empty folder that is removed with this object.
class TemporaryFolder {
public:
  TemporaryFolder() {
    std::string name = testing::TempDir() + "pumice-XXXXXX";
    if (!mkdtemp(name.data()))
      throw std::runtime_error("cannot create " + name);
    path = name;
  }
  TemporaryFolder(const TemporaryFolder &) = delete;
  TemporaryFolder &operator=(const TemporaryFolder &) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }

  std::string operator/(std::string_view name) const { return path / name; }
  ptrdiff_t fileCount() const {
    return std::distance(std::filesystem::directory_iterator(path), {});
  }

private:
  std::filesystem::path path;
};

inline Bytes bytesOf(std::string_view text) {
  return std::as_bytes(std::span(text));
}

inline std::string readFile(const std::string &path) {
  std::ifstream stream(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(stream), {}};
}

} // namespace pumice::test

#endif // PUMICE_TEST_TESTSUPPORT_H
