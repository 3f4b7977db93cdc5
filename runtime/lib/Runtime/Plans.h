#ifndef PUMICE_RUNTIME_PLANS_H
#define PUMICE_RUNTIME_PLANS_H

// What a program's plans use, and how they are grouped and divided to be run.

#include "Cursor.h"
#include "pumice/Runtime/DeviceInfo.h"

namespace pumice {

/// The entry plans and their variants.
std::vector<const format::PlanT *>
listEntryPlans(const format::ProgramT &program);
/// Narrowed bounds may leave kernels that no plan dispatches.
std::set<uint32_t> findUsedKernels(const format::ProgramT &program);

/// The weights that entry plans read, which stay on the device.
std::set<uint32_t> findResidentWeights(const format::ProgramT &program);
/// Those, and the ones that only init reads.
std::set<uint32_t> findUsedWeights(const format::ProgramT &program);

struct InitBatch {
  std::vector<const format::PlanT *> plans;
  /// The weights to upload for these plans and then release.
  std::set<uint32_t> weights;
};

/// Groups init plans so that a batch's arenas and weights fit in the budget,
/// unless one plan alone exceeds it.
std::vector<InitBatch> batchInitPlans(const format::ModuleT &module,
                                      const format::ProgramT &program,
                                      uint64_t budgetBytes);

/// The most trips of any counted loop; 0 if there is none.
int64_t findMostTrips(const format::ModuleT &module,
                      const format::ProgramT &program);

/// A pessimistic estimate for each of a plan's dispatches.
std::vector<double> estimateSeconds(const format::PlanT &plan,
                                    const DeviceInfo &device);

/// How many steps from `cursor` on make one submission. It ends with the plan
/// or with a decision, or else before its dispatches' `estimates` pass
/// `seconds`.
size_t measureSubmission(Cursor cursor, std::span<const uint32_t> dimensions,
                         std::span<const double> estimates, double seconds);

} // namespace pumice

#endif // PUMICE_RUNTIME_PLANS_H
