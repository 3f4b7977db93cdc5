#ifndef PUMICE_PYTHON_ARRAYS_H
#define PUMICE_PYTHON_ARRAYS_H

#include "Errors.h"
#include "pumice/Runtime/Tensor.h"

namespace pumice::python {

/// Borrows a C-contiguous array's memory. Made and destroyed under the GIL.
class BorrowedArray {
public:
  explicit BorrowedArray(nb::handle array);

  /// The buffer protocol cannot spell bf16, so the caller knows the type.
  TensorView view(ElementType type) const;

private:
  struct Release {
    void operator()(Py_buffer *buffer) const;
  };
  std::unique_ptr<Py_buffer, Release> buffer;
};

/// A read-only memoryview, which does not keep the bytes alive.
nb::object lendBytes(Bytes bytes);

void bindDLPack(nb::module_ &module);

} // namespace pumice::python

#endif // PUMICE_PYTHON_ARRAYS_H
