#ifndef PUMICE_SCHEDULE_SELECTION_H
#define PUMICE_SCHEDULE_SELECTION_H

#include "pumice/Schedule/Problem.h"

namespace mlir::pumice {

/// The kinds of schedule, as users name them.
constexpr StringLiteral kMap = "map", kRowReduce = "row_reduce",
                        kSmallBatch = "small_batch", kGemv = "gemv",
                        kRegisterTile = "register_tile",
                        kStagedMatrix = "staged_matrix",
                        kPackedMatrix = "packed_matrix",
                        kMatrixAttention = "matrix_attention",
                        kTeamAttention = "team_attention";
ArrayRef<StringLiteral> getScheduleKinds();

struct SelectionOptions {
  /// A kind of schedule to use if the kernel can take it, or empty.
  StringRef prefer;
  bool packed = true;
  /// Whether the right operand may be packed in an order of this kernel's own.
  bool ownsWeights = true;
};

struct Candidate {
  Attribute schedule;
  /// Estimated clock cycles.
  double cycles;
};

/// The `limit` most promising schedules for `kernel`, best first. Never empty.
SmallVector<Candidate> rankSchedules(KernelOp kernel, const Target &target,
                                     const SelectionOptions &options,
                                     size_t limit);

struct Choice {
  Attribute schedule;
  /// Why it won, and then why each kind that was left out is illegal.
  SmallVector<std::string> remarks;
};

/// The best of `rankSchedules`, with the reasons.
Choice chooseSchedule(KernelOp kernel, const Target &target,
                      const SelectionOptions &options);

/// Checks that code can be generated for the kernel's ops, as they are
/// arranged.
LogicalResult verifyBody(KernelOp kernel);
/// Runs `verifyBody`, and checks the schedule against the kernel and target.
LogicalResult verifySchedule(KernelOp kernel, const Target &target);

} // namespace mlir::pumice

#endif // PUMICE_SCHEDULE_SELECTION_H
