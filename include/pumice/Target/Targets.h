// Target descriptions: the bundled ones, and their form in the IR.

#ifndef PUMICE_TARGET_TARGETS_H
#define PUMICE_TARGET_TARGETS_H

#include "pumice/Format/Target.h"

#include "mlir/IR/BuiltinOps.h"

namespace mlir::pumice {

using ::pumice::Feature;
using ::pumice::MatrixLayout;
using ::pumice::MatrixShape;
using ::pumice::Target;

constexpr StringLiteral kTargetAttr = "pumice.target";

/// The `pumice.target` of the module that is or encloses `op`, which must have
/// been verified; `portable` if it has none. This parses, so call it once a
/// pass.
Target getTarget(Operation *op);
void setTarget(ModuleOp module, const Target &target);
/// Reads the value of a `pumice.target` attribute.
::pumice::Result<Target> readTarget(Attribute description);

/// The targets that a bundled name or a JSON file stands for, in order of
/// preference. `desktop` and `mobile` stand for several.
::pumice::Result<std::vector<Target>> loadTargets(StringRef nameOrFile);

/// `portable` and the members of `desktop` and `mobile` describe no one device.
bool isGeneric(const Target &target);
/// A target without `int64` is for the simplest drivers: those of phones, and
/// SwiftShader. Its kernels rely on no more than Vulkan promises.
inline bool isBaseline(const Target &target) {
  return !target.has(Feature::Int64);
}
/// Whether a program for `target` may use `feature`. A generic target also
/// allows what f64 tensors, and the element types of custom shaders, call for.
bool allows(const Target &target, Feature feature);

} // namespace mlir::pumice

#endif // PUMICE_TARGET_TARGETS_H
