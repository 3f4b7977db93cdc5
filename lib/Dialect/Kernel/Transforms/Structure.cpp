#include "pumice/Dialect/Kernel/Transforms/Structure.h"

#include "mlir/IR/SymbolTable.h"

namespace mlir::pumice::kernel {

static DictionaryAttr getAttrsBesidesName(Operation *op) {
  NamedAttrList attrs(op->getAttrDictionary());
  attrs.erase(SymbolTable::getSymbolAttrName());
  return attrs.getDictionary(op->getContext());
}

static llvm::hash_code hashStructure(Operation *root) {
  llvm::hash_code hash = hash_value(getAttrsBesidesName(root));
  // Values are hashed by order of appearance, which equivalent ops share.
  DenseMap<Value, size_t> numbers;
  auto hashPosition = [&](Value value) {
    return llvm::hash_value(
        numbers.try_emplace(value, numbers.size()).first->second);
  };
  root->getRegion(0).walk<WalkOrder::PreOrder>([&](Block *block) {
    for (Value argument : block->getArguments())
      hash =
          llvm::hash_combine(hash, hashPosition(argument), argument.getType());
    for (Operation &op : *block)
      hash =
          llvm::hash_combine(hash, OperationEquivalence::computeHash(
                                       &op, hashPosition, hashPosition,
                                       OperationEquivalence::IgnoreLocations));
  });
  return hash;
}

static bool haveSameStructure(Operation *a, Operation *b) {
  return a->getName() == b->getName() &&
         a->getResultTypes() == b->getResultTypes() &&
         getAttrsBesidesName(a) == getAttrsBesidesName(b) &&
         OperationEquivalence::isRegionEquivalentTo(
             &a->getRegion(0), &b->getRegion(0),
             OperationEquivalence::IgnoreLocations);
}

Operation *StructureSet::insert(Operation *op) {
  size_t hash = hashStructure(op);
  for (auto [ignored, other] : llvm::make_range(opsByHash.equal_range(hash)))
    if (haveSameStructure(op, other))
      return other;
  opsByHash.emplace(hash, op);
  return op;
}

} // namespace mlir::pumice::kernel
