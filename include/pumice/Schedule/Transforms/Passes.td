#ifndef PUMICE_SCHEDULE_PASSES_TD
#define PUMICE_SCHEDULE_PASSES_TD

include "mlir/Pass/PassBase.td"

// These passes emit a kernel's loads on trial, to see which way its operands
// are contiguous, so they depend on the dialects that kernels are made of.
class Schedule_Pass<string name> : Pass<"pumice-" # name, "::mlir::ModuleOp"> {
  let dependentDialects = [
    "::mlir::func::FuncDialect", "::mlir::pumice::kernel::KernelDialect",
    "::mlir::scf::SCFDialect"
  ];
}

def ApplyTuningPass : Schedule_Pass<"apply-tuning"> {
  let summary = "Give kernels the schedules that a tuning file has for them";
  let description = [{
    Kernels are matched by a hash of what they compute. A file that was made for
    a target of another name changes nothing.
  }];
  let options = [Option<"file", "file", "std::string", "", "The tuning file">];
}

def FitRatesPass : Schedule_Pass<"fit-rates"> {
  let summary = "Fit the target's rates to the timings in a tuning file";
  let description = [{
    Uses the timings of the module's own products and attention, and leaves the
    new rates in its `pumice.target`.
  }];
  let options = [Option<"file", "file", "std::string", "", "The tuning file">];
}

def ChooseSchedulesPass : Schedule_Pass<"choose-schedules"> {
  let summary = "Give each kernel a schedule";
  let description = [{
    Takes the candidate with the least estimated time on the target. A schedule
    that is already there is checked against the kernel and the target, and kept.
  }];
  let options = [
    Option<"prefer", "prefer", "std::string", "",
           "A kind of schedule to use wherever it applies">,
    Option<"packed", "packed", "bool", "true",
           "Whether operands may be in fragment order">
  ];
}

def ExpandSchedulesPass : Schedule_Pass<"expand-schedules"> {
  let summary = "Add the kernels that schedules imply";
  let description = [{
    Split-K gains a kernel that adds the partial sums, unless a norm follows that
    can; split keys gain one that merges the parts. A packed product gains one
    that packs its right operand, at load time if that is a weight, and the
    module gains a known-answer check of the device's fragment order. A kernel
    that relies on the target's lane layout adds a check of that.
  }];
}

def PlaceConcatsPass : Schedule_Pass<"place-concats"> {
  let summary = "Have the producers of a concatenation write into it";
  let description = [{
    A kernel that only concatenates goes, if at most one of its parts must still
    be copied. The kernels that compute the others end in a `pumice.insert`, and
    whatever else reads a part reads a slice of the whole.
  }];
}

#endif // PUMICE_SCHEDULE_PASSES_TD
