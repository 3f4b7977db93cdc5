#ifndef TARGET_PASSES_TD
#define TARGET_PASSES_TD

include "mlir/Pass/PassBase.td"

def SetTargetPass : Pass<"pumice-set-target", "::mlir::ModuleOp"> {
  let summary = "Says which device the module is compiled for";
  let description = [{
    Writes a target description into the module's `pumice.target`, where later
    passes read it. A module without one is compiled for `portable`.
  }];
  let options = [
    Option<"target", "target", "std::string", [{"portable"}],
           "The name of a bundled target, or a JSON file">
  ];
}

#endif // TARGET_PASSES_TD
