#ifndef PUMICE_CODEGEN_KERNELBUILDER_H
#define PUMICE_CODEGEN_KERNELBUILDER_H

#include "pumice/CodeGen/Vector.h"
#include "pumice/Dialect/Kernel/IR/KernelOps.h"
#include "pumice/Dialect/Pumice/IR/Index.h"

namespace mlir::pumice {

/// The condition `0 <= index < limit`.
struct Below {
  Index index, limit;
};

/// Appends code to a kernel's body in terms of indices and vectors.
///
/// Index arithmetic is emitted once, in the outermost block that has its
/// operands, so tilers need not hoist anything out of their loops.
class KernelBuilder : public ImplicitLocOpBuilder {
public:
  using Values = SmallVector<Value>;

  KernelBuilder(Location location, Block *body, Dims dims);

  IndexSpace space;

  Index getId(kernel::Id kind, int64_t count);
  Value emit(const Index &index);
  /// The same value as one variable, known from here on to be below `count`.
  Index assumeBelow(const Index &index, int64_t count);
  /// The i32 value of each component.
  Vector emitVector(const Index &index);
  /// A position that came from data, counted from the end if it is negative.
  /// One that is not below `size` fails the run, and gives `fallback`.
  Index checkPosition(Value position, const Index &size, const Index &fallback);
  /// Ends each block that checked positions by setting the status if any was
  /// bad. A branch at each check would keep the loads after it waiting.
  void reportFaults();
  /// Has the kernel report a finite component of `limit` or more in magnitude.
  void watchRange(const Vector &values, float limit);
  /// Ends the kernel with that report, through one more argument. False if
  /// nothing was watched.
  bool reportOverflow();
  bool setsStatus() const { return !faults.empty(); }
  /// Whether the body has gained the parameter block as its last argument.
  bool usesParameters() const { return parameters != nullptr; }

  /// Runs `body` if all conditions hold. They must not depend on the component.
  void when(ArrayRef<Below> conditions, function_ref<void()> body);
  /// `body(index)` where all conditions hold, else `otherwise(index)`.
  /// Components stay together if the conditions can be proved to treat them
  /// alike.
  Vector guard(ArrayRef<Below> conditions, ArrayRef<Index> index, Type element,
               function_ref<Vector(ArrayRef<Index>)> body,
               function_ref<Vector(ArrayRef<Index>)> otherwise);
  Vector guardWithZero(ArrayRef<Below> conditions, ArrayRef<Index> index,
                       Type element,
                       function_ref<Vector(ArrayRef<Index>)> body);
  /// `usual` where all conditions hold, else as many vectors from `otherwise`.
  SmallVector<Vector> choose(ArrayRef<Below> conditions, ArrayRef<Vector> usual,
                             function_ref<SmallVector<Vector>()> otherwise);
  /// `body(i, carried)` for i in `[0, count)`, unrolled up to `unrollLimit`.
  Values loop(const Index &count, ValueRange initial,
              function_ref<Values(const Index &, ValueRange)> body,
              int64_t unrollLimit = 1);
  /// Whether code at the insertion point may use `value`.
  bool isVisible(Value value);

  /// The elements at `position`, in as few loads as alignment allows.
  Vector load(Value buffer, const Index &position);
  void store(const Vector &vector, Value buffer, const Index &position);
  /// Raw words; `position` must be aligned to `bytes`.
  Value loadWords(Value buffer, const Index &position, int64_t bytes);
  void storeWords(Value words, Value buffer, const Index &position,
                  int64_t bytes);

  Value toWords(ValueRange scalars, Type element);
  Vector fromWords(Value words, Type element, int64_t count);
  /// Rounds, or wraps, to what `element` can hold.
  Vector narrow(const Vector &vector, Type element);

  Value allocate(int64_t size, Type element);
  Value read(Value shared, const Index &index);
  void write(Value value, Value shared, const Index &index);
  void barrier(kernel::Scope scope = kernel::Scope::Workgroup);

private:
  Value getParameters();
  Value emitAtom(const Atom *atom);
  Value emitConstant(int64_t value);
  template <typename OpT, typename... Attributes>
  Value emitHoisted(Value lhs, Value rhs, Attributes... attributes);
  void moveOutTo(Block *block);
  /// Null if the conditions always hold.
  Value emitCondition(ArrayRef<Below> conditions);
  Vector branch(Value condition, Type element, unsigned width,
                function_ref<Vector()> body, function_ref<Vector()> otherwise);
  std::pair<Value, int64_t> emitAddress(const Index &position);

  Block *entry;
  Value parameters;
  std::optional<float> overflowLimit;
  llvm::MapVector<Block *, Values> faults;
  DenseMap<const Atom *, Value> atoms;
  DenseMap<int64_t, Value> constants;
  DenseMap<std::tuple<TypeID, Value, Value>, Value> arithmetic;
};

} // namespace mlir::pumice

#endif // PUMICE_CODEGEN_KERNELBUILDER_H
