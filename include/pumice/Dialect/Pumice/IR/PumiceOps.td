#ifndef PUMICE_OPS_TD
#define PUMICE_OPS_TD

include "mlir/IR/BuiltinAttributeInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"
include "pumice/Dialect/Pumice/IR/PumiceAttrs.td"
include "pumice/Dialect/Pumice/IR/PumiceInterfaces.td"

defvar Free = FreeOpInterface;
defvar Reading = DeclareOpInterfaceMethods<ReadingOpInterface>;
defvar CountedReading = DeclareOpInterfaceMethods<ReadingOpInterface, ["countReads"]>;
def InPlace : TraitList<[InPlaceOpInterface, Reading, Stored]>;
def Encoded : TraitList<[Free, Indexable, DeclareOpInterfaceMethods<EncodedOpInterface>]>;
def Product : TraitList<[Anchor, RereadsOperands]>;
def Rowwise : TraitList<[Anchor, DeclareOpInterfaceMethods<RowOpInterface>]>;
defvar Pumice_TypeFormat = " attr-dict `:` functional-type(operands, results)";

class Pumice_TensorOp<string mnemonic, list<Trait> traits = []>
    : Pumice_Op<mnemonic, traits # [Pure]> {
  let results = (outs Pumice_Tensor:$result);
  let assemblyFormat = !strconcat("operands", Pumice_TypeFormat);
  let hasVerifier = 1;
}

include "pumice/Dialect/Pumice/IR/AttentionOps.td"
include "pumice/Dialect/Pumice/IR/ContractionOps.td"
include "pumice/Dialect/Pumice/IR/ControlOps.td"
include "pumice/Dialect/Pumice/IR/IndexingOps.td"
include "pumice/Dialect/Pumice/IR/LayerOps.td"
include "pumice/Dialect/Pumice/IR/StructureOps.td"
include "pumice/Dialect/Pumice/IR/ViewOps.td"

#endif // PUMICE_OPS_TD
