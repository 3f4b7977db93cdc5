#ifndef PUMICE_TOOLS_LITERAL_H
#define PUMICE_TOOLS_LITERAL_H

#include "pumice/Tools/HostTensor.h"

namespace pumice {

/// Reads a tensor such as "2x2xf32=1 2 3 4". One value alone fills the tensor.
/// Commas and brackets count as spaces.
Result<HostTensor> parseLiteral(std::string_view text);

/// Prints what parseLiteral reads, leaving out elements past `limit`.
std::string printLiteral(const TensorView &tensor, size_t limit = 1024);

} // namespace pumice

#endif // PUMICE_TOOLS_LITERAL_H
