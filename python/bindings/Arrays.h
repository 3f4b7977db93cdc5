#ifndef PUMICE_PYTHON_ARRAYS_H
#define PUMICE_PYTHON_ARRAYS_H

#include "Bindings.h"
#include "pumice/Runtime/Tensor.h"

namespace pumice::python {

/// Borrows a C-contiguous array's memory. Made and destroyed under the GIL.
class BorrowedArray {
public:
  explicit BorrowedArray(nb::handle array, int flags = PyBUF_C_CONTIGUOUS);

  /// The buffer protocol cannot spell bf16, so the caller knows the type.
  TensorView view(ElementType type) const;
  /// To write to it, borrow the array `forWriting`.
  std::span<std::byte> memory() const;

private:
  struct Release {
    void operator()(Py_buffer *buffer) const;
  };
  std::unique_ptr<Py_buffer, Release> buffer;
};

inline constexpr int forWriting = PyBUF_C_CONTIGUOUS | PyBUF_WRITABLE;

} // namespace pumice::python

#endif // PUMICE_PYTHON_ARRAYS_H
