#ifndef PUMICE_LIB_CONVERSION_KERNELTOSPIRV_SHADERBUILDER_H
#define PUMICE_LIB_CONVERSION_KERNELTOSPIRV_SHADERBUILDER_H

#include "pumice/Dialect/Kernel/IR/KernelOps.h"
#include "pumice/Target/Targets.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVOps.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::pumice {

/// Restates a `kernel.func` as a `spirv.module`, noting the capabilities that
/// it comes to need. `arith` and `math` ops are copied as they are, for
/// upstream's patterns to convert.
class ShaderBuilder {
public:
  ShaderBuilder(kernel::FuncOp source, const Target &target);

  spirv::ModuleOp build();

private:
  void translateBlock(Block &block);
  void translateOp(Operation *op);
  Type convert(Type type);
  Value get(Value original) { return values.lookup(original); }
  Value constant(int64_t value, unsigned bits = 32);
  Value extract(Value composite, int32_t index);
  Value addGlobal(StringRef name, Type type, spirv::StorageClass storage,
                  StringRef builtIn = {});
  void loadArguments();

  // ControlFlow.cpp
  SmallVector<Value> addVariables(TypeRange types);
  void assign(ValueRange variables, ValueRange originals);
  void bind(ValueRange originals, ValueRange variables);
  void translate(scf::ForOp op);
  void translate(scf::IfOp op);
  Value getMinimum();
  void translate(kernel::TrackMinOp op);
  Value translate(kernel::TrackedMinOp op);

  // Memory.cpp
  Value getAddress(Value buffer, Value index, int64_t offset, Type pointee);
  Type getAccessType(Type words, int64_t bytes);
  Value getSharedAddress(Value shared, Value index, Value word = {});
  Value translate(kernel::LoadOp op);
  void translate(kernel::StoreOp op);
  Value translate(kernel::AllocOp op);
  Value translate(kernel::ReadOp op);
  void translate(kernel::WriteOp op);
  void translate(kernel::BarrierOp op);
  Value translate(kernel::IdOp op);
  Value translate(kernel::ShuffleXorOp op);

  // Words.cpp
  Value joinWord(ArrayRef<Value> scalars, Type element);
  SmallVector<Value> splitWord(Value word, Type element, size_t count);
  Value joinWords(Value low, Value high, Type element);
  Value hide(Value word);
  Value translate(kernel::DotAddOp op);
  Value translate(kernel::ToWordsOp op);
  SmallVector<Value> translate(kernel::FromWordsOp op);

  // Matrices.cpp
  Value translate(kernel::MatrixSplatOp op);
  Value translate(kernel::MatrixLoadOp op);
  void translate(kernel::MatrixStoreOp op);
  Value translate(kernel::MatrixFromWordsOp op);
  SmallVector<Value> translate(kernel::MatrixToWordsOp op);
  Value translate(kernel::MatrixCombineOp op);
  Value translate(kernel::MultiplyAddOp op);

  kernel::FuncOp source;
  const Target &target;
  ImplicitLocOpBuilder b;
  spirv::FuncOp function;
  IRMapping values;
  Value minimum;
  SetVector<spirv::Capability> capabilities;
  llvm::MapVector<StringAttr, spirv::GlobalVariableOp> globals;
};

} // namespace mlir::pumice

#endif // PUMICE_LIB_CONVERSION_KERNELTOSPIRV_SHADERBUILDER_H
