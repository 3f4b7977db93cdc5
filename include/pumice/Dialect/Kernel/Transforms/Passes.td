#ifndef KERNEL_PASSES_TD
#define KERNEL_PASSES_TD

include "mlir/Pass/PassBase.td"

def DeduplicateKernelsPass : Pass<"pumice-deduplicate-kernels", "::mlir::ModuleOp"> {
  let summary = "Merges kernels that differ only in name and locations";
  let description = [{
    `pumice-tile` shares a function between equal kernels. Unequal ones may still
    come to the same code, as when they differ only in a reshape or in the bounds
    of a size. The first of each kind stays, and takes the others' dispatches.
    Works on `kernel.func` and on `spirv.module`, in linear time.
  }];
}

def PlanArenaPass : Pass<"pumice-plan-arena", "::mlir::ModuleOp"> {
  let summary = "Orders dispatches and gives each tensor its place in the arena";
  let description = [{
    In every function and `pumice.init`, dispatches that do not depend on each
    other are first gathered into waves, as far as that raises the peak of live
    tensors by no more than a sixteenth (or to 64 KiB).

    Tensors are then placed by lifetime, at the upper bounds of their sizes and
    at multiples of 256 bytes, into blocks that the target can allocate. A
    lifetime is a run of whole waves, so reuse never calls for a barrier
    within one. The outcome is each dispatch's `placement`.
  }];
  let options = [
    Option<"reuse", "reuse", "bool", "true",
           "Let tensors whose lifetimes do not meet share memory">
  ];
}

def PlaceBarriersPass : Pass<"pumice-place-barriers", "::mlir::ModuleOp"> {
  let summary = "Marks the dispatches that must wait for earlier ones";
  let description = [{
    A dispatch gets `barrier` only if, since the last one, an earlier dispatch
    wrote bytes that it reads, or read or wrote bytes that it writes.
  }];
}

def VerifyPlanPass : Pass<"pumice-verify-plan", "::mlir::ModuleOp"> {
  let summary = "Checks placements and barriers";
  let description = [{
    Vulkan's validation layers cannot see inside an arena that kernels reach by
    address. So this pass checks, without the planner's algorithms, that every
    tensor is aligned and within a block, that no two live tensors overlap, and
    that a barrier stands between any two conflicting accesses.
  }];
}

#endif // KERNEL_PASSES_TD
