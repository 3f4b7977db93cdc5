#include "Checks.h"

#include "pumice/Dialect/Kernel/IR/KernelOps.h"
#include "pumice/Schedule/LaneLayout.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <random>

namespace mlir::pumice {

namespace {
/// Small integers, so that every product and sum is exact.
struct Matrix {
  Matrix(int64_t rows, int64_t columns)
      : rows(rows), columns(columns), values(rows * columns) {}
  Matrix(int64_t rows, int64_t columns, std::minstd_rand &random)
      : Matrix(rows, columns) {
    for (int &value : values)
      value = static_cast<int>(random() % 127) + 1;
  }

  int &at(int64_t row, int64_t column) {
    return values[row * columns + column];
  }

  /// With `batchAxes` leading axes of size 1.
  DenseElementsAttr toAttr(Type element, size_t batchAxes = 0) const {
    SmallVector<int64_t> shape(batchAxes, 1);
    shape.append({rows, columns});
    auto numbers = llvm::map_to_vector(values, [&](int value) -> Attribute {
      return element.isFloat() ? Attribute(FloatAttr::get(element, value))
                               : IntegerAttr::get(element, value);
    });
    return DenseElementsAttr::get(RankedTensorType::get(shape, element),
                                  numbers);
  }

  int64_t rows, columns;
  SmallVector<int> values;
};
} // namespace

/// Adds a function of one kernel, in which `compute` gives `expected`.
static KernelOp addCheck(
    ModuleOp module, StringRef name, ArrayRef<DenseElementsAttr> inputs,
    DenseElementsAttr expected, Attribute schedule,
    function_ref<Value(ImplicitLocOpBuilder &, Type, ValueRange)> compute) {
  auto b = ImplicitLocOpBuilder::atBlockEnd(module.getLoc(), module.getBody());
  auto operands = llvm::map_to_vector(
      inputs, [](DenseElementsAttr input) -> Type { return input.getType(); });
  Type result = expected.getType();

  auto function =
      func::FuncOp::create(b, name, b.getFunctionType(operands, result));
  function.setPrivate();
  function->setAttr(
      PumiceDialect::kCheckAttr,
      b.getDictionaryAttr(
          {b.getNamedAttr(
               "inputs", b.getArrayAttr(llvm::to_vector_of<Attribute>(inputs))),
           b.getNamedAttr("outputs", b.getArrayAttr({expected}))}));
  function->remove();
  SymbolTable(module).insert(function);

  b.setInsertionPointToEnd(function.addEntryBlock());
  auto kernel = KernelOp::create(b, result, function.getArguments(), schedule);
  func::ReturnOp::create(b, kernel.getResults());
  Block *body =
      b.createBlock(&kernel.getRegion(), {}, operands,
                    SmallVector<Location>(operands.size(), b.getLoc()));
  YieldOp::create(b, compute(b, result, body->getArguments()));
  return kernel;
}

/// A product of one tile.
static KernelOp addProductCheck(ModuleOp module, StringRef name,
                                const Tiling &tiling, Type element) {
  MNK size = tiling.tile;
  std::minstd_rand
      random; // NOLINT(bugprone-random-generator-seed): repeatable.
  Matrix lhs(size.m, size.k, random), rhs(size.k, size.n, random),
      sums(size.m, size.n);
  for (int64_t row : llvm::seq(size.m))
    for (int64_t column : llvm::seq(size.n))
      for (int64_t k : llvm::seq(size.k))
        sums.at(row, column) += lhs.at(row, k) * rhs.at(k, column);
  return addCheck(module, name, {lhs.toAttr(element), rhs.toAttr(element)},
                  sums.toAttr(kernel::getComputeType(element)),
                  tiling.getAttr(module.getContext()),
                  [](ImplicitLocOpBuilder &b, Type type, ValueRange operands) {
                    return MatmulOp::create(b, type, operands[0], operands[1]);
                  });
}

KernelOp addFragmentCheck(ModuleOp module, MNK fragment, Type element,
                          const Target &target) {
  Packing packing(fragment, element.getIntOrFloatBitWidth(), target);
  MNK tile = fragment * MNK{1, 1, packing.runFragments};
  return addProductCheck(module, "fragment_order",
                         {fragment, tile, {}, /*packed=*/true}, element);
}

void addMatrixCheck(ModuleOp module, MNK fragment, Type element) {
  addProductCheck(module, ::pumice::plainMatrixCheck, {fragment, fragment, {}},
                  element);
}

KernelOp addScaleLayoutCheck(ModuleOp module, MNK fragment, Type element,
                             const Target &target) {
  // Every weight is minus its scale, and no two columns have the same.
  constexpr int64_t kBits = 8;
  MNK tile =
      fragment * MNK{1, 1, Packing(fragment, kBits, target).runFragments};
  std::minstd_rand
      random; // NOLINT(bugprone-random-generator-seed): repeatable.
  Matrix lhs(tile.m, tile.k, random), codes(tile.n, tile.k), scales(1, tile.n),
      sums(tile.m, tile.n);
  llvm::fill(codes.values, (1 << (kBits - 1)) - 1);
  for (int64_t column : llvm::seq(tile.n))
    scales.at(0, column) = static_cast<int>(column) + 1;
  for (int64_t row : llvm::seq(tile.m))
    for (int64_t column : llvm::seq(tile.n))
      for (int64_t k : llvm::seq(tile.k))
        sums.at(row, column) -= lhs.at(row, k) * scales.at(0, column);
  Builder types(module);
  return addCheck(
      module, kLayoutCheck,
      {lhs.toAttr(element), codes.toAttr(types.getI8Type()),
       scales.toAttr(element)},
      sums.toAttr(types.getF32Type()),
      Tiling{fragment, tile, {}, /*packed=*/true}.getAttr(module.getContext()),
      [&](ImplicitLocOpBuilder &b, Type type, ValueRange operands) {
        Value weights = DequantizeOp::create(
            b, withElement(operands[1].getType(), element), operands[1],
            operands[2], Value(), tile.k, kBits, /*levels=*/nullptr);
        return MatmulOp::create(b, type, operands[0], weights,
                                /*transpose_lhs=*/false,
                                /*transpose_rhs=*/true);
      });
}

void addSumLayoutCheck(ModuleOp module, MNK fragment, Type element) {
  addProductCheck(module, kLayoutCheck,
                  {.fragment = fragment,
                   .tile = fragment,
                   .workers = {},
                   .inRegisters = true},
                  element);
}

void addAttentionLayoutCheck(ModuleOp module, MNK fragment, Type element) {
  // Each query scores one of the keys that it sees far above the others, so its
  // result is exactly that key's value. The first column breaks ties.
  int64_t size = std::lcm(fragment.m, std::lcm(fragment.n, fragment.k));
  std::minstd_rand
      random; // NOLINT(bugprone-random-generator-seed): repeatable.
  Matrix queries(size, size, random), keys(size, size, random),
      values(size, size, random), results(size, size);
  for (int64_t row : llvm::seq(size)) {
    for (int64_t k : llvm::seq(size))
      queries.at(row, k) =
          k == 0 ? 1 : (queries.at(row, k) % 7 - 3) * static_cast<int>(size);
    keys.at(row, 0) = static_cast<int>(row);
  }
  for (int64_t row : llvm::seq(size)) {
    auto score = [&](int64_t key) {
      return std::inner_product(&keys.at(key, 0), &keys.at(key, 0) + size,
                                &queries.at(row, 0), 0);
    };
    int64_t best = 0;
    for (int64_t key : llvm::seq(row + 1))
      best = score(key) > score(best) ? key : best;
    std::copy_n(&values.at(best, 0), size, &results.at(row, 0));
  }

  addCheck(module, kLayoutCheck,
           {queries.toAttr(element, 2), keys.toAttr(element, 2),
            values.toAttr(element, 2)},
           results.toAttr(element, 2),
           MatrixAttentionScheduleAttr::get(module.getContext(), fragment,
                                            /*subgroups=*/1, size, /*rows=*/1,
                                            /*depth_subgroups=*/1,
                                            /*value_parts=*/1,
                                            /*split_keys=*/1),
           [](ImplicitLocOpBuilder &b, Type type, ValueRange operands) {
             return AttentionOp::create(b, type, operands[0], operands[1],
                                        operands[2], Value(), Value(),
                                        APFloat(256.), /*causal=*/true,
                                        /*parts=*/nullptr, /*window=*/nullptr);
           });
}

} // namespace mlir::pumice
