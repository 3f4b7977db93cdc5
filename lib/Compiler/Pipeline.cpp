#include "pumice/Compiler/Pipeline.h"

#include "pumice/Dialect/Kernel/IR/KernelOps.h"
#include "pumice/Dialect/Kernel/Transforms/Passes.h"
#include "pumice/Target/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVDialect.h"
#include "mlir/Transforms/Passes.h"

namespace mlir::pumice {

static void addSimplify(OpPassManager &pm, const PipelineOptions &options) {
  pm.addPass(createCanonicalizerPass());
}

static void addPlan(OpPassManager &pm, const PipelineOptions &options) {
  pm.addPass(kernel::createDeduplicateKernelsPass());
  pm.addPass(kernel::createPlanArenaPass({.reuse = options.reuseArena}));
  pm.addPass(kernel::createPlaceBarriersPass());
  pm.addPass(kernel::createVerifyPlanPass());
}

ArrayRef<Stage> getStages() {
  static const Stage stages[] = {
      {"simplify", "Rewrite the graph into the form that runs best",
       addSimplify},
      {"plan", "Place tensors in the arena and barriers between dispatches",
       addPlan}};
  return stages;
}

void registerDialects(DialectRegistry &registry) {
  registry.insert<arith::ArithDialect, func::FuncDialect, kernel::KernelDialect,
                  math::MathDialect, PumiceDialect, scf::SCFDialect,
                  spirv::SPIRVDialect>();
}

void registerPasses() {
  registerCanonicalizerPass();
  registerCSEPass();
  kernel::registerKernelPasses();
  registerTargetPasses();
  for (const Stage &stage : getStages())
    PassPipelineRegistration<>(
        ("pumice-" + stage.name + "-stage").str(), stage.summary,
        [&stage](OpPassManager &pm) { stage.addPasses(pm, {}); });
}

} // namespace mlir::pumice
