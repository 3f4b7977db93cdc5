#ifndef PUMICE_FORMAT_TARGET_H
#define PUMICE_FORMAT_TARGET_H

#include "pumice/Format/Result.h"

#include <array>
#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace pumice {

/// What a device may offer beyond what every program needs.
enum class Feature : uint8_t {
  Storage8,          ///< storageBuffer8BitAccess
  Storage16,         ///< storageBuffer16BitAccess
  Float16,           ///< shaderFloat16 and shaderRoundingModeRTEFloat16
  Float64,           ///< shaderFloat64
  BFloat16,          ///< shaderBFloat16Type and its cooperative matrices
  FloatControls,     ///< shaderSignedZeroInfNanPreserveFloat32
  SubgroupShuffle,   ///< In compute shaders, at a known subgroup size.
  CooperativeMatrix, ///< VK_KHR_cooperative_matrix, at subgroup scope.
  Int8,              ///< shaderInt8, which matrices of bytes need
  IntegerDotProduct, ///< shaderIntegerDotProduct
  Int64,             ///< shaderInt64
};

std::string_view featureName(Feature feature);
Result<Feature> parseFeature(std::string_view name);
Result<std::set<Feature>> parseFeatures(std::span<const std::string> names);

/// A cooperative multiply-add: [m, k] x [k, n] + [m, n].
struct MatrixShape {
  uint32_t m = 0, n = 0, k = 0;
  /// "f16", "bf16", "f32", "i8", "u8", "i32" or "u32".
  std::string operand, accumulator;

  bool operator==(const MatrixShape &) const = default;
};

/// Which elements of a multiply-add's matrices each lane of a subgroup holds.
///
/// A list has a step for each bit of the lane's number, and then for each bit
/// of the element's number within the lane. The steps of the bits that are set
/// add up to the element's position in row-major order. A step of 0 means that
/// lanes or elements repeat. An empty list means that the layout is not known.
struct MatrixLayout {
  MatrixShape shape;
  std::vector<uint32_t> lhs = {}, rhs = {}, sum = {};

  bool operator==(const MatrixLayout &) const = default;
};

/// Whether `steps` are distinct powers of two, or 0, that reach every element.
bool coversMatrix(std::span<const uint32_t> steps, uint32_t elements);

/// A device, as much of it as the compiler needs to know. The defaults are the
/// `portable` target: what every usable device has.
struct Target {
  std::string name = "portable";
  std::set<Feature> features;
  std::vector<MatrixShape> matrices;
  /// A program that relies on these checks them when it loads.
  std::vector<MatrixLayout> layouts;
  /// The size that kernels using subgroups pin; 0 if none can be relied on.
  uint32_t subgroupSize = 0;
  uint32_t maxInvocations = 128;
  uint32_t sharedMemoryBytes = 16384;
  uint32_t pushConstantBytes = 128;
  std::array<uint32_t, 3> maxWorkgroups = {65535, 65535, 65535};
  uint64_t maxAllocationBytes = 1U << 30;
  /// Processors that run workgroups. Steers tile sizes, never correctness.
  uint32_t computeUnits = 32;
  /// Sums that one invocation may keep in registers, which bounds unrolling.
  uint32_t maxAccumulators = 64;
  /// The 32-bit registers that an invocation may use. No schedule is chosen
  /// that would need more. If it is 0, the cost model weighs spills instead.
  uint32_t registers = 0;
  /// The cost model's rates that differ from the compiler's own, by name.
  std::map<std::string, double> rates;

  bool has(Feature feature) const { return features.contains(feature); }
  bool operator==(const Target &) const = default;
};

/// The prefix of the names of the known-answer checks that rely on nothing but
/// what Vulkan promises of cooperative matrices.
inline constexpr std::string_view plainMatrixCheck = "matrix_product";

/// Reads a target description, refusing unknown keys and impossible values.
Result<Target> parseTarget(std::string_view json);
std::string printTarget(const Target &target);

} // namespace pumice

#endif // PUMICE_FORMAT_TARGET_H
