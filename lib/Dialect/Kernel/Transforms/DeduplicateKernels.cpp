#include "pumice/Dialect/Kernel/IR/KernelOps.h"
#include "pumice/Dialect/Kernel/Transforms/Passes.h"
#include "pumice/Dialect/Kernel/Transforms/Structure.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVOps.h"

namespace mlir::pumice::kernel {

#define GEN_PASS_DEF_DEDUPLICATEKERNELSPASS
#include "pumice/Dialect/Kernel/Transforms/Passes.h.inc"

namespace {

struct DeduplicateKernelsPass
    : impl::DeduplicateKernelsPassBase<DeduplicateKernelsPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    auto getName = [](Operation *op) {
      return op->getAttrOfType<StringAttr>(SymbolTable::getSymbolAttrName());
    };

    StructureSet distinct;
    DenseMap<StringAttr, StringAttr> replacements;
    for (Operation &op : llvm::make_early_inc_range(module.getOps())) {
      if (!isa<FuncOp, spirv::ModuleOp>(op) || !getName(&op))
        continue;
      if (Operation *first = distinct.insert(&op); first != &op) {
        replacements[getName(&op)] = getName(first);
        op.erase();
      }
    }

    // One walk for all: replacing each symbol in turn would be quadratic.
    for (auto function : module.getOps<func::FuncOp>())
      function.walk([&](DispatchOp dispatch) {
        if (StringAttr name =
                replacements.lookup(dispatch.getKernelAttr().getAttr()))
          dispatch.setKernelAttr(FlatSymbolRefAttr::get(name));
      });
  }
};

} // namespace
} // namespace mlir::pumice::kernel
