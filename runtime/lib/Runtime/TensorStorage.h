#ifndef PUMICE_RUNTIME_TENSORSTORAGE_H
#define PUMICE_RUNTIME_TENSORSTORAGE_H

#include "Context.h"
#include "pumice/Format/ElementType.h"

namespace pumice {

/// What the handles of a DeviceTensor share.
struct TensorStorage {
  std::shared_ptr<const Context> context;
  ElementType element;
  std::vector<int64_t> shape;
  Lease region;
};

} // namespace pumice

#endif // PUMICE_RUNTIME_TENSORSTORAGE_H
