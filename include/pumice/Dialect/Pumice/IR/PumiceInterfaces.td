#ifndef PUMICE_INTERFACES_TD
#define PUMICE_INTERFACES_TD

include "mlir/IR/OpBase.td"

class Pumice_Interface<string name> : OpInterface<name> {
  let cppNamespace = "::mlir::pumice";
}

def IndexableOpInterface : Pumice_Interface<"IndexableOpInterface"> {
  let description = [{
    An op that can compute its result at any one index. Fusing such ops is
    composing their `emitAt`.
  }];
  let methods = [
    InterfaceMethod<"Emits the result's elements at `index`, one for each component.",
      "::mlir::pumice::Vector", "emitAt",
      (ins "::mlir::pumice::ElementEmitter &":$emitter,
           "::llvm::ArrayRef<::mlir::pumice::Index>":$index)>
  ];
}

def ViewOpInterface : Pumice_Interface<"ViewOpInterface"> {
  let description = [{
    An op whose every element is an element of its one operand.
  }];
  let methods = [
    InterfaceMethod<"Where the result's element at `index` comes from.",
      "::mlir::pumice::Indices", "getSourceIndex",
      (ins "::mlir::pumice::IndexSpace &":$space,
           "::llvm::ArrayRef<::mlir::pumice::Index>":$index)>
  ];
}

def InvertibleViewOpInterface : Pumice_Interface<"InvertibleViewOpInterface"> {
  let description = [{
    A view that holds each element exactly once, and so may stand in an epilogue.
  }];
  let methods = [
    InterfaceMethod<"Where the operand's element at `index` goes.",
      "::mlir::pumice::Indices", "getResultIndex",
      (ins "::mlir::pumice::IndexSpace &":$space,
           "::llvm::ArrayRef<::mlir::pumice::Index>":$index)>
  ];
}

def RowOpInterface : Pumice_Interface<"RowOpInterface"> {
  let description = [{
    An anchor that needs a whole row of its first operand for each result.
  }];
  let methods = [
    InterfaceMethod<"The axes that a row runs along, ascending.",
      "::llvm::SmallVector<int64_t>", "getRowAxes">,
    InterfaceMethod<"Emits the work of one row.",
      "void", "emitRow", (ins "::mlir::pumice::RowEmitter &":$row)>
  ];
}

def InPlaceOpInterface : Pumice_Interface<"InPlaceOpInterface"> {
  let description = [{
    An op that writes `updates` into the memory of `data`. It ends an epilogue.
  }];
  let methods = [
    InterfaceMethod<"The tensor whose memory the result takes over.",
      "::mlir::Value", "getData">,
    InterfaceMethod<"The elements to write.", "::mlir::Value", "getUpdates">
  ];
}

#endif // PUMICE_INTERFACES_TD
