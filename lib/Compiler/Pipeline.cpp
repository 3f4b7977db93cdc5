#include "pumice/Compiler/Pipeline.h"

#include "pumice/Conversion/Passes.h"
#include "pumice/Dialect/Kernel/IR/KernelOps.h"
#include "pumice/Dialect/Kernel/Transforms/Passes.h"
#include "pumice/Dialect/Pumice/Transforms/Passes.h"
#include "pumice/Dialect/Pumice/Transforms/Precision.h"
#include "pumice/Schedule/Transforms/Passes.h"
#include "pumice/Target/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVDialect.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVOps.h"
#include "mlir/Transforms/Passes.h"

namespace mlir::pumice {

static void addSimplify(OpPassManager &pm, const PipelineOptions &options) {
  pm.addPass(createAppendInPlacePass());
  pm.addPass(createVerifyModelPass());
  pm.addPass(createSinkWeightsPass());
  if (options.fusion) {
    pm.addPass(createShrinkBroadcastsPass());
    pm.addPass(createCSEPass());
    pm.addPass(createRecognizeLayersPass());
  }
  pm.addPass(createFoldBatchNormPass());
  if (options.fusion)
    pm.addPass(createFoldUpsamplingPass());
  pm.addPass(createChannelsLastPass());
  pm.addPass(createDecomposePass());
  pm.addPass(createSetPrecisionPass({options.precision,
                                     llvm::to_vector(options.keepF32),
                                     options.calibrating}));
  pm.addPass(createRegularizePass());
  pm.addPass(createCSEPass());
  if (options.fusion) {
    pm.addPass(createMergeProjectionsPass());
    pm.addPass(createSimplifyHeadsPass());
  }
  pm.addPass(createMultiplyBytesPass());
  pm.addPass(createCSEPass());
  pm.addPass(createHoistWeightsPass());
}

static void addFuse(OpPassManager &pm, const PipelineOptions &options) {
  if (options.variants)
    pm.addPass(createSpecializeSizesPass());
  pm.addPass(createGroupRowsPass());
  pm.addPass(createFusePass({.separate = !options.fusion}));
  pm.addPass(createNarrowActivationsPass());
  if (options.fusion)
    pm.addPass(createFuseQuantizationPass());
}

static void addSchedule(OpPassManager &pm, const PipelineOptions &options) {
  if (!options.tuning.empty())
    pm.addPass(createApplyTuningPass({options.tuning}));
  ChooseSchedulesPassOptions choice{options.schedule, options.packed};
  pm.addPass(createChooseSchedulesPass(choice));
  pm.addPass(createExpandSchedulesPass());
  if (options.fusion)
    pm.addPass(createPlaceConcatsPass());
  // Again, for the kernels that the passes above added or changed.
  pm.addPass(createChooseSchedulesPass(choice));
}

static void addTile(OpPassManager &pm, const PipelineOptions &) {
  pm.addPass(createTilePass());
  pm.addPass(createCompileShadersPass());
}

static void addLower(OpPassManager &pm, const PipelineOptions &) {
  pm.addPass(kernel::createDeduplicateKernelsPass());
  pm.addPass(createExpandMathPass());
  pm.addPass(createFlattenBranchesPass());
  pm.addPass(createConvertToSPIRVPass());
  // A driver would do this too, but it makes modules smaller.
  pm.addNestedPass<spirv::ModuleOp>(createCSEPass());
}

static void addPlan(OpPassManager &pm, const PipelineOptions &options) {
  pm.addPass(kernel::createPlanArenaPass({.reuse = options.reuseArena}));
  pm.addPass(kernel::createPlaceBarriersPass());
  pm.addPass(kernel::createVerifyPlanPass());
}

ArrayRef<Stage> getStages() {
  static const Stage stages[] = {
      {"simplify", "Rewrite the graph into the form that runs best",
       addSimplify},
      {"fuse", "Group ops into kernels", addFuse},
      {"schedule", "Choose how each kernel divides its work", addSchedule},
      {"tile", "Generate each kernel's code", addTile},
      {"lower", "Convert each distinct kernel to SPIR-V", addLower},
      {"plan", "Place tensors in the arena and barriers between dispatches",
       addPlan}};
  return stages;
}

void registerDialects(DialectRegistry &registry) {
  registry.insert<arith::ArithDialect, func::FuncDialect, kernel::KernelDialect,
                  math::MathDialect, PumiceDialect, scf::SCFDialect,
                  spirv::SPIRVDialect>();
  registerPrecisionModels(registry);
}

void registerPasses() {
  registerCanonicalizerPass();
  registerCSEPass();
  kernel::registerKernelPasses();
  registerGraphPasses();
  registerLoweringPasses();
  registerSchedulePasses();
  registerTargetPasses();
  for (const Stage &stage : getStages())
    PassPipelineRegistration<>(
        ("pumice-" + stage.name + "-stage").str(), stage.summary,
        [&stage](OpPassManager &pm) { stage.addPasses(pm, {}); });
}

} // namespace mlir::pumice
