#include "pumice/Runtime/DeviceTensor.h"

#include "TensorStorage.h"
#include "Transfer.h"

using namespace pumice;

static DeviceTensor makeTensor(const Device &device, const TensorType &type,
                               Lease region) {
  return DeviceTensor(std::make_shared<TensorStorage>(
      TensorStorage{device.context(),
                    type.element,
                    {type.shape.begin(), type.shape.end()},
                    std::move(region)}));
}

static Failure wrongBytes(const TensorType &type, uint64_t found) {
  return fail(ErrorCode::InvalidArgument, "a tensor of ",
              printType(type.element, type.shape), " has ", type.bytes,
              " bytes, not ", found);
}

Result<DeviceTensor> DeviceTensor::allocate(const Device &device,
                                            ElementType element,
                                            std::span<const int64_t> shape) {
  PUMICE_ASSIGN(TensorType type, makeTensorType(element, shape));
  PUMICE_ASSIGN(Lease region, device.context()->memory->borrow(
                                  MemoryUse::Kernels, type.bytes));
  return makeTensor(device, type, std::move(region));
}

Result<DeviceTensor> DeviceTensor::borrow(const Device &device,
                                          const Region &region,
                                          ElementType element,
                                          std::span<const int64_t> shape) {
  PUMICE_ASSIGN(TensorType type, makeTensorType(element, shape));
  if (region.bytes < type.bytes)
    return wrongBytes(type, region.bytes);
  return makeTensor(device, type,
                    std::make_shared<Region>(region.slice(0, type.bytes)));
}

Result<DeviceTensor> DeviceTensor::copyOf(const Device &device,
                                          const TensorView &view) {
  PUMICE_ASSIGN(DeviceTensor tensor, allocate(device, view.type, view.shape));
  PUMICE_TRY(tensor.upload(view.data));
  return tensor;
}

TensorType DeviceTensor::type() const {
  return {shared->element, shared->shape, shared->region->bytes};
}

Result<> DeviceTensor::upload(Bytes from) const {
  if (from.size() != type().bytes)
    return wrongBytes(type(), from.size());
  Upload piece{from, *shared->region};
  return pumice::upload(*shared->context, {&piece, 1});
}

Result<> DeviceTensor::download(std::span<std::byte> to) const {
  if (to.size() != type().bytes)
    return wrongBytes(type(), to.size());
  Download piece{to, *shared->region};
  return pumice::download(*shared->context, {&piece, 1});
}
