#ifndef PUMICE_LIB_CONVERSION_KERNELTOSPIRV_SHADERBUILDER_H
#define PUMICE_LIB_CONVERSION_KERNELTOSPIRV_SHADERBUILDER_H

#include "pumice/CodeGen/Vector.h"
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
  void declareModes();
  template <typename OpT>
  Value createExact(Value lhs, Value rhs) {
    auto op = OpT::create(b, lhs, rhs);
    op->setAttr("no_contraction", b.getUnitAttr());
    return op;
  }
  Value translateExact(Operation *op);

  // ControlFlow.cpp
  SmallVector<Value> addVariables(TypeRange types);
  void assign(ValueRange variables, ValueRange originals);
  void bind(ValueRange originals, ValueRange variables);
  void emitLoop(spirv::LoopControl control, function_ref<Value()> test,
                function_ref<void()> body, function_ref<void()> advance);
  /// Applies `step` to some scalars for as long as the first is not 0.
  SmallVector<Vector>
  repeat(ArrayRef<Vector> initial,
         function_ref<SmallVector<Vector>(ArrayRef<Vector>)> step);
  void translate(scf::ForOp op);
  void translate(scf::IfOp op);
  /// Calls a function that gives a word, and that `define` writes the first
  /// time. Drivers inline it, so it only keeps the module small.
  Value call(StringRef name, ValueRange operands,
             function_ref<Value(ValueRange)> define);

  // Overflow.cpp
  Value getLeastExcess();
  void translate(kernel::WatchOp op);
  Value translate(kernel::OverflowedOp op);

  // Memory.cpp
  Type getAddressType(Value buffer);
  /// Unlike `buffer`, `index` has been translated.
  Value getAddress(Value buffer, Value index, int64_t offset, Type pointee);
  Value getAddressInArray(Value buffer, Value position, Type pointee,
                          int64_t further = 0);
  SmallVector<Value> getAddresses(Value buffer, Value index, int64_t offset,
                                  Type type);
  Type getAccessType(Type words, int64_t bytes);
  std::pair<Value, Value> locateInWord(Value buffer, Value index,
                                       int64_t offset);
  void storeInWord(kernel::StoreOp op);
  Value loadBuiltIn(StringRef name, Type type);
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
  Value translate(kernel::HalvesAddOp op);
  Value translate(kernel::ToWordsOp op);
  SmallVector<Value> translate(kernel::FromWordsOp op);

  // WideIntegers.cpp
  struct Halves;
  Halves split(Value original);
  std::pair<Halves, Halves> divide(const Halves &dividend,
                                   const Halves &divisor);
  Halves computeWide(Operation *op);
  Value translateWide(Operation *op);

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
  /// Without it, an i64 is a pair of words and an address is a pointer.
  bool hasInt64;
  ImplicitLocOpBuilder b;
  spirv::FuncOp function;
  IRMapping values;
  Value leastExcess;
  llvm::StringMap<spirv::FuncOp> callees;
  SetVector<spirv::Capability> capabilities;
  llvm::MapVector<StringAttr, spirv::GlobalVariableOp> globals;
};

} // namespace mlir::pumice

#endif // PUMICE_LIB_CONVERSION_KERNELTOSPIRV_SHADERBUILDER_H
