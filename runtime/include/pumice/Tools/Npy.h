#ifndef PUMICE_TOOLS_NPY_H
#define PUMICE_TOOLS_NPY_H

#include "pumice/Tools/HostTensor.h"

namespace pumice {

/// Reads NumPy's format, versions 1 to 3, in either order and either byte
/// order. A 2-byte void type is bf16, which is how ml_dtypes saves it.
Result<HostTensor> parseNpy(Bytes file);
Result<HostTensor> readNpy(const std::filesystem::path &path);

/// The start of a file whose remainder is the tensor's data.
std::string npyHeader(const TensorView &tensor);

} // namespace pumice

#endif // PUMICE_TOOLS_NPY_H
