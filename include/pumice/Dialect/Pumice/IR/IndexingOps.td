// Ops whose elements are positions, or whose positions come from data.

def Pumice_IotaOp : Pumice_TensorOp<"iota", [Free, Indexable]> {
  let summary = "Each element's index along one axis";
  let description = [{
    ```mlir
    %i = pumice.iota {axis = 1} : () -> tensor<1x8xi32>
    ```
  }];
  let arguments = (ins I64Attr:$axis);
  let results = (outs Pumice_IndexTensor:$result);
}

def Pumice_SizeOp : Pumice_TensorOp<"size", [Free, Indexable]> {
  let summary = "A size that is known only at run time, as an element";
  let description = [{
    ```mlir
    %n = pumice.size {value = #pumice.sizes<s0 * 2>} : () -> tensor<i64>
    ```
  }];
  let arguments = (ins Pumice_SizesAttr:$value);
  let results = (outs Pumice_IndexTensor:$result);
}

def Pumice_GatherOp : Pumice_TensorOp<"gather",
    [Indexable, AllElementTypesMatch<["data", "result"]>]> {
  let summary = "Picks elements along one axis";
  let description = [{
    `result[i, j, k] = data[i, indices[i, j, k], k]` for axis 1. The operands
    have one rank, and their other axes broadcast. A negative index counts from
    the end; one that is out of range fails the run.

    The compiler sets `skips` to allow an index that equals the axis's size. It
    gives unspecified elements, so a product can skip the work on them.

    ```mlir
    %y = pumice.gather %table, %ids {axis = 0}
        : (tensor<100x8xf32>, tensor<5x1xi64>) -> tensor<5x8xf32>
    ```
  }];
  let arguments = (ins Pumice_Tensor:$data, Pumice_IndexTensor:$indices,
                       I64Attr:$axis, UnitAttr:$skips);
  let extraClassDeclaration = [{
    /// Whether each index picks a whole slice along the first axis.
    bool takesSlices();
  }];
}

def Pumice_ScatterOp : Pumice_TensorOp<"scatter",
    [InPlace, AllTypesMatch<["data", "result"]>,
     AllElementTypesMatch<["data", "updates"]>]> {
  let summary = "Replaces elements along one axis";
  let description = [{
    `data`, but `result[i, indices[i, j, k], k] = updates[i, j, k]` for axis 1.
    The indices broadcast to the updates, and are read as in `pumice.gather`.
    Of updates to one element, any one wins; with `sum`, `product`, `max` or
    `min`, all are combined with it, in order. Nothing is copied if this is the
    only use of a state.

    ```mlir
    %y = pumice.scatter %cache, %at, %new {axis = 0}
        : (tensor<64x8xf16>, tensor<2x1xi32>, tensor<2x8xf16>) -> tensor<64x8xf16>
    ```
  }];
  let arguments = (ins OptionalAttr<Pumice_Reduction>:$kind, Pumice_Tensor:$data,
                       Pumice_IndexTensor:$indices, Pumice_Tensor:$updates,
                       I64Attr:$axis);
  let assemblyFormat = !strconcat("($kind^)? operands", Pumice_TypeFormat);
}

def Pumice_OverwriteOp : Pumice_Op<"overwrite",
    [Pure, InPlace, AllTypesMatch<["data", "updates", "result"]>]> {
  let summary = "`updates`, stored where `data` was";
  let description = [{
    Fusion adds this to write a state's next value, after all reads of it.
  }];
  let arguments = (ins Pumice_Tensor:$data, Pumice_Tensor:$updates);
  let results = (outs Pumice_Tensor:$result);
  let assemblyFormat = "operands attr-dict `:` type($result)";
}

def Pumice_InsertOp : Pumice_TensorOp<"insert",
    [InPlace, AllElementTypesMatch<["updates", "result"]>]> {
  let summary = "Writes one part of a concatenation";
  let description = [{
    `data`, with `updates` from `start` on along one axis. The first part to be
    written has no `data`, and leaves the rest of its result undefined.

    ```mlir
    %y = pumice.insert %part into %whole {axis = 1, start = 8}
        : (tensor<2x4xf32>, tensor<2x12xf32>) -> tensor<2x12xf32>
    ```
  }];
  let arguments = (ins Pumice_Tensor:$updates, Optional<Pumice_Tensor>:$data,
                       I64Attr:$axis, I64Attr:$start);
  let assemblyFormat = !strconcat("$updates (`into` $data^)?", Pumice_TypeFormat);
}
