#ifndef PUMICE_FORMAT_RESULT_H
#define PUMICE_FORMAT_RESULT_H

#include <tl/expected.hpp>

#include <string>

namespace pumice {

struct Error {
  std::string message;
};

template <typename T = void>
using Result = tl::expected<T, Error>;

} // namespace pumice

#endif // PUMICE_FORMAT_RESULT_H
