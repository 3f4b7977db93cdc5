#ifndef PUMICE_LIB_CONVERSION_PUMICETOKERNEL_TEAM_H
#define PUMICE_LIB_CONVERSION_PUMICETOKERNEL_TEAM_H

#include "Tiler.h"

namespace mlir::pumice {

/// Splits a workgroup into equal teams, each of which reduces something.
class Team {
public:
  /// Members are `stride` invocations apart.
  Team(Tiler &tiler, int64_t size, int64_t stride);

  /// Which team this is, and which member of it.
  Index number, member;

  /// Combines each component over the team. Every member gets the result.
  Vector reduce(Reduction kind, Vector vector);

private:
  Vector reduceInMemory(Reduction kind, const Vector &vector, int64_t step,
                        int64_t count);

  Tiler &tiler;
  int64_t size, stride;
  bool shuffles;
  Index invocation;
  /// Arrays in workgroup memory, by their components for each invocation.
  DenseMap<unsigned, Value> scratches;
};

} // namespace mlir::pumice

#endif // PUMICE_LIB_CONVERSION_PUMICETOKERNEL_TEAM_H
