#ifndef PUMICE_INTERFACES_TD
#define PUMICE_INTERFACES_TD

include "mlir/IR/OpBase.td"

class Pumice_Interface<string name> : OpInterface<name> {
  let cppNamespace = "::mlir::pumice";
}

class Pumice_Trait<string name> : NativeOpTrait<name> {
  let cppNamespace = "::mlir::pumice::trait";
}

// PumiceOps.h says what each trait means.
def Anchor : Pumice_Trait<"Anchor">;
def Indexable : Pumice_Trait<"Indexable"> {
  let extraConcreteClassDeclaration =
      "Vector emitAt(ElementEmitter &emitter, ArrayRef<Index> index);";
}
def Opaque : Pumice_Trait<"Opaque">;
def RereadsOperands : Pumice_Trait<"RereadsOperands">;
def Stored : Pumice_Trait<"Stored">;

def FreeOpInterface : Pumice_Interface<"FreeOpInterface"> {
  let description = "An op that costs next to nothing to repeat in each kernel that needs it.";
}

def ReadingOpInterface : Pumice_Interface<"ReadingOpInterface"> {
  let description = "An op whose traits do not tell how it reads each operand.";
  let methods = [
    InterfaceMethod<"Which elements of the operand meet in one of the result.",
      "::mlir::pumice::Reading", "getReading", (ins "::mlir::OpOperand &":$use)>,
    InterfaceMethod<"At how many places the code for one element reads the operand.",
      "int64_t", "countReads", (ins "::mlir::OpOperand &":$use), "", "return 1;">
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
    lib/CodeGen defines its `emitRow`.
  }];
  let methods = [
    InterfaceMethod<"The axes that a row runs along, ascending.",
      "::llvm::SmallVector<int64_t>", "getRowAxes">
  ];
}

def EncodedOpInterface : Pumice_Interface<"EncodedOpInterface"> {
  let description = [{
    An op that gives `[..., N, K]` weights from their codes. It runs in the loads
    of whatever reads it, so the weights are never stored.
  }];
  let methods = [
    InterfaceMethod<"What choosing a schedule needs to know.",
      "::mlir::pumice::CodeFormat", "getCodeFormat">,
    InterfaceMethod<"The axis of an operand that runs along N.",
      "unsigned", "getRowAxis", (ins "unsigned":$operand)>,
    InterfaceMethod<[{
      One term of the weights, or null if they have no such term. The codes are
      floats `[..., N, K]`, and the others `[..., groups, N or more]`.
    }], "::mlir::Value", "extract",
      (ins "::mlir::ImplicitLocOpBuilder &":$builder, "::mlir::pumice::Term":$term)>
  ];
}

def InPlaceOpInterface : Pumice_Interface<"InPlaceOpInterface"> {
  let description = [{
    An op that writes `updates` into the memory of `data`. It ends an epilogue.
  }];
  let methods = [
    InterfaceMethod<"The tensor whose memory the result takes over, if any.",
      "::mlir::Value", "getData">,
    InterfaceMethod<"The elements to write.", "::mlir::Value", "getUpdates">
  ];
}

def ControlOpInterface : Pumice_Interface<"ControlOpInterface"> {
  let description = [{
    A loop, a branch or a measure. Each of its regions has an argument for each operand,
    and yields a tensor for each result.
  }];
  let methods = [
    InterfaceMethod<[{
      How many of the first operands change from trip to trip. The results take
      over their memory.
    }], "unsigned", "getNumCarried">,
    InterfaceMethod<"Where the results lie; null until they are planned.",
      "::mlir::DenseI64ArrayAttr", "getPlacementAttr">
  ];
}

#endif // PUMICE_INTERFACES_TD
