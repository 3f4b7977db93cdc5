#include "Arrays.h"

#include <nanobind/ndarray.h>

namespace pumice::python {

BorrowedArray::BorrowedArray(nb::handle array, int flags)
    : buffer(new Py_buffer{}) {
  if (PyObject_GetBuffer(array.ptr(), buffer.get(), flags))
    throw nb::python_error();
}

void BorrowedArray::Release::operator()(Py_buffer *buffer) const {
  PyBuffer_Release(buffer);
  delete buffer;
}

std::span<std::byte> BorrowedArray::memory() const {
  return {static_cast<std::byte *>(buffer->buf),
          static_cast<size_t>(buffer->len)};
}

TensorView BorrowedArray::view(ElementType type) const {
  return {type, {buffer->shape, static_cast<size_t>(buffer->ndim)}, memory()};
}

/// The same memory and strides under another element type.
template <typename Result, typename Source>
static Result retype(const Source &source, nb::dlpack::dtype type) {
  std::vector<size_t> shape(source.shape_ptr(),
                            source.shape_ptr() + source.ndim());
  nb::capsule owner(new Source(source), [](void *held) noexcept {
    delete static_cast<Source *>(held);
  });
  return Result(source.data(), shape.size(), shape.data(), owner,
                source.stride_ptr(), type);
}

/// Binds DLPack conversions, because NumPy's own refuse bf16.
void bindDLPack(nb::module_ &module) {
  static constexpr nb::dlpack::dtype bf16{
      static_cast<uint8_t>(nb::dlpack::dtype_code::Bfloat), 16, 1};
  module.def("import_dlpack",
             [](const nb::ndarray<nb::ro, nb::device::cpu> &x) {
               bool isBf16 = x.dtype() == bf16;
               return nb::make_tuple(
                   retype<nb::ndarray<nb::numpy, nb::ro>>(
                       x, isBf16 ? nb::dtype<uint16_t>() : x.dtype()),
                   isBf16);
             });
  module.def("export_bf16", [](const nb::ndarray<uint16_t> &bits) {
    return retype<nb::ndarray<nb::array_api>>(bits, bf16);
  });
}

} // namespace pumice::python
