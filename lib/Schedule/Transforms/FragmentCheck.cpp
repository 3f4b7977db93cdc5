#include "FragmentCheck.h"

#include "pumice/Dialect/Kernel/IR/KernelOps.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <random>

namespace mlir::pumice {

static DenseElementsAttr makeMatrix(int64_t rows, int64_t columns, Type element,
                                    ArrayRef<int> values) {
  auto numbers = llvm::map_to_vector(values, [&](int value) -> Attribute {
    return element.isInteger() ? Attribute(IntegerAttr::get(element, value))
                               : FloatAttr::get(element, value);
  });
  return DenseElementsAttr::get(RankedTensorType::get({rows, columns}, element),
                                numbers);
}

KernelOp addFragmentCheck(ModuleOp module, MNK fragment, Type element,
                          const Target &target) {
  Packing packing(fragment.k, fragment.n, target.subgroupSize,
                  element.getIntOrFloatBitWidth());
  MNK size = fragment * MNK{1, 1, packing.runFragments};

  // Small integers, so that every product and sum is exact.
  std::minstd_rand
      random; // NOLINT(bugprone-random-generator-seed): repeatable.
  auto draw = [&](int64_t count) {
    return llvm::map_to_vector(llvm::seq(count), [&](int64_t) {
      return static_cast<int>(random() % 127) + 1;
    });
  };
  SmallVector<int> lhs = draw(size.m * size.k), rhs = draw(size.k * size.n),
                   sums(size.m * size.n);
  for (int64_t i : llvm::seq(size.m * size.n))
    for (int64_t k : llvm::seq(size.k))
      sums[i] += lhs[i / size.n * size.k + k] * rhs[k * size.n + i % size.n];

  auto b = ImplicitLocOpBuilder::atBlockEnd(module.getLoc(), module.getBody());
  DenseElementsAttr left = makeMatrix(size.m, size.k, element, lhs);
  DenseElementsAttr right = makeMatrix(size.k, size.n, element, rhs);
  DenseElementsAttr expected =
      makeMatrix(size.m, size.n, kernel::getComputeType(element), sums);
  SmallVector<Type> operands = {left.getType(), right.getType()};
  Type result = expected.getType();

  auto function = func::FuncOp::create(b, "fragment_order",
                                       b.getFunctionType(operands, result));
  function.setPrivate();
  function->setAttr(
      PumiceDialect::kCheckAttr,
      b.getDictionaryAttr(
          {b.getNamedAttr("inputs", b.getArrayAttr({left, right})),
           b.getNamedAttr("outputs", b.getArrayAttr({expected}))}));
  function->remove();
  SymbolTable(module).insert(function);

  b.setInsertionPointToEnd(function.addEntryBlock());
  auto kernel = KernelOp::create(
      b, result, function.getArguments(),
      Tiling{fragment, size, {}, /*packed=*/true}.getAttr(b.getContext()));
  func::ReturnOp::create(b, kernel.getResults());
  Block *body = b.createBlock(&kernel.getRegion(), {}, operands,
                              {b.getLoc(), b.getLoc()});
  Value product =
      MatmulOp::create(b, result, body->getArgument(0), body->getArgument(1));
  YieldOp::create(b, product);
  return kernel;
}

} // namespace mlir::pumice
