#ifndef PUMICE_LIB_EXPORT_REQUIREMENTS_H
#define PUMICE_LIB_EXPORT_REQUIREMENTS_H

#include "Encoding.h"
#include "pumice/Dialect/Kernel/IR/KernelOps.h"
#include "pumice/Dialect/Pumice/IR/Sizes.h"
#include "pumice/Target/Targets.h"

#include "mlir/Dialect/SPIRV/IR/SPIRVOps.h"

namespace mlir::pumice {

/// Gathers what a program asks of a device, from its kernels as they will run
/// rather than from what the passes meant. Whatever exceeds the target is an
/// error at `loc`.
class Requirements {
public:
  explicit Requirements(Target target) : target(std::move(target)) {}

  LogicalResult addKernel(Location loc, spirv::ModuleOp kernel,
                          kernel::LaunchAttr launch, int64_t numArguments);
  LogicalResult addKernel(Location loc, kernel::BinaryOp kernel,
                          int64_t numArguments);
  LogicalResult addWorkgroups(Location loc, size_t axis, int64_t count);
  LogicalResult addBuffer(Location loc, int64_t bytes) const;

  std::unique_ptr<format::RequirementsT> encode() const;

private:
  LogicalResult addLaunch(Location loc, kernel::LaunchAttr launch,
                          int64_t numArguments);
  LogicalResult addCapability(Location loc, spirv::Capability capability);
  LogicalResult addMatrix(Location loc, const MatrixShape &shape);
  LogicalResult checkLimit(Location loc, const Twine &key, int64_t needed,
                           uint64_t limit) const;
  /// Raises `highest` to `needed`, if that is within `limit`.
  LogicalResult raise(Location loc, const Twine &key, uint32_t &highest,
                      int64_t needed, uint32_t limit) const;

  Target target;
  std::set<Feature> features;
  std::vector<MatrixShape> matrices;
  uint32_t subgroupSize = 0, invocations = 0;
  uint32_t sharedMemoryBytes = 0, pushConstantBytes = 0;
  std::array<uint32_t, 3> workgroups = {};
};

} // namespace mlir::pumice

#endif // PUMICE_LIB_EXPORT_REQUIREMENTS_H
