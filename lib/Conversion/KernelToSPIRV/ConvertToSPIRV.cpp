#include "ShaderBuilder.h"

#include "pumice/Conversion/Passes.h"

#include "mlir/Conversion/ArithToSPIRV/ArithToSPIRV.h"
#include "mlir/Conversion/MathToSPIRV/MathToSPIRV.h"
#include "mlir/Dialect/SPIRV/IR/TargetAndABI.h"
#include "mlir/Dialect/SPIRV/Transforms/SPIRVConversion.h"

namespace mlir::pumice {

#define GEN_PASS_DEF_CONVERTTOSPIRVPASS
#include "pumice/Conversion/Passes.h.inc"

/// Converts the `arith` and `math` ops that ShaderBuilder copied.
static LogicalResult convertArithmetic(ArrayRef<Operation *> modules,
                                       MLIRContext *context) {
  // Claim 64-bit types on every target, so that the conversion narrows none.
  using enum spirv::Capability;
  auto triple =
      spirv::VerCapExtAttr::get(spirv::Version::V_1_6, {Shader, Int64, Float64},
                                ArrayRef<spirv::Extension>(), context);
  SPIRVConversionOptions options;
  options.emulateLT32BitScalarTypes = false;
  SPIRVTypeConverter types(
      spirv::TargetEnvAttr::get(triple,
                                spirv::getDefaultResourceLimits(context)),
      options);
  RewritePatternSet patterns(context);
  arith::populateArithToSPIRVPatterns(types, patterns);
  populateMathToSPIRVPatterns(types, patterns);

  ConversionTarget legal(*context);
  // Upstream offers OpenCL's forms first, which Vulkan lacks.
  legal.addDynamicallyLegalDialect<spirv::SPIRVDialect>([](Operation *op) {
    return !op->getName().stripDialect().starts_with("CL.");
  });
  return applyFullConversion(modules, legal, std::move(patterns));
}

namespace {
struct ConvertToSPIRVPass : impl::ConvertToSPIRVPassBase<ConvertToSPIRVPass> {
  void runOnOperation() override {
    Target target = getTarget(getOperation());
    SmallVector<Operation *> modules;
    for (kernel::FuncOp kernel :
         llvm::to_vector(getOperation().getOps<kernel::FuncOp>())) {
      modules.push_back(ShaderBuilder(kernel, target).build());
      kernel.erase();
    }
    if (!modules.empty() && failed(convertArithmetic(modules, &getContext())))
      signalPassFailure();
  }
};
} // namespace

} // namespace mlir::pumice
