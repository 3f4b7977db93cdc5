#ifndef PUMICE_TRANSFORMS_PRECISION_TD
#define PUMICE_TRANSFORMS_PRECISION_TD

include "mlir/IR/OpBase.td"

def PrecisionOpInterface : OpInterface<"PrecisionOpInterface"> {
  let cppNamespace = "::mlir::pumice";
  let description = [{
    An op that changes what may be narrowed to 16 bits around it. An op without
    this interface passes ranges and needs on, unless it is an anchor.
  }];
  let methods = [
    InterfaceMethod<"The range of the result, given those of the operands.",
      "::mlir::pumice::Range", "getRange",
      (ins "::llvm::ArrayRef<::mlir::pumice::Range>":$operands)>,
    InterfaceMethod<"What an operand needs, given what the result does.",
      "::mlir::pumice::Need", "getNeed",
      (ins "unsigned":$operand, "::mlir::pumice::Need":$result)>
  ];
}

#endif // PUMICE_TRANSFORMS_PRECISION_TD
