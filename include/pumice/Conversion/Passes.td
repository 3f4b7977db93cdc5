#ifndef PUMICE_CONVERSION_PASSES_TD
#define PUMICE_CONVERSION_PASSES_TD

include "mlir/Pass/PassBase.td"

def TilePass : Pass<"pumice-tile", "::mlir::ModuleOp"> {
  let summary = "Apply each kernel's schedule";
  let description = [{
    Turns each `pumice.kernel` into a `kernel.func`, which says what one
    invocation does, and a `kernel.dispatch` of it. Kernels that differ only in
    their operands share a function, so a repeated layer is generated only once.
  }];
  let dependentDialects = [
    "::mlir::pumice::kernel::KernelDialect", "::mlir::scf::SCFDialect"
  ];
}

def CompileShadersPass : Pass<"pumice-compile-shaders", "::mlir::ModuleOp"> {
  let summary = "Compile the GLSL of each `pumice.custom`, and dispatch it";
  let dependentDialects = ["::mlir::pumice::kernel::KernelDialect"];
}

def ExpandMathPass : Pass<"pumice-expand-math", "::mlir::ModuleOp"> {
  let summary = "Spell out the functions that SPIR-V lacks or leaves undefined";
  let description = [{
    SPIR-V has no erf, and its pow is undefined for bases that are not positive.
    A driver's tanh may overflow to NaN, and it may round ties away from zero.
    Its sine and cosine need be accurate only between minus pi and pi.
    lavapipe with subgroups of 16 aborts on a 64-bit `and` or `or` with a
    constant, so those go by halves.

    The exponential of NaN, and the logarithm of what is not positive, are also
    undefined. Desktop drivers follow IEEE 754 there, but SwiftShader gives
    numbers, so targets without `int64` select those results themselves.
  }];
  let dependentDialects = ["::mlir::pumice::PumiceDialect"];
}

def FlattenBranchesPass : Pass<"pumice-flatten-branches", "::mlir::ModuleOp"> {
  let summary = "Turn the branches that trouble drivers into selects";
  let description = [{
    Both arms of such a branch then run, so they may only load and compute. The
    loads of the arm that is not taken read the start of their buffers, which is
    always there. Two kinds of branch are flattened:

    - A short one in which all lanes load from one address. lavapipe makes that
      load even if no lane takes the branch, and may crash.
    - Those of a loop that has many, on a target without `int64`. The time and
      memory that SwiftShader takes to build a loop double with each branch.
  }];
  let options = [
    Option<"maxBranches", "max-branches", "unsigned", "12",
           "A loop with no more branches than this keeps them">
  ];
  let dependentDialects = ["::mlir::arith::ArithDialect"];
}

def ConvertToSPIRVPass : Pass<"pumice-convert-to-spirv", "::mlir::ModuleOp"> {
  let summary = "Turn each `kernel.func` into a `spirv.module`";
  let description = [{
    Buffers become device addresses in push constants. The module uses the Vulkan
    memory model, and declares only the capabilities that its code needs.
  }];
  let dependentDialects = ["::mlir::spirv::SPIRVDialect"];
}

#endif // PUMICE_CONVERSION_PASSES_TD
