// Values cross structured control flow in Function variables. Unlike upstream's
// lowering, a loop that runs no times then still gives its initial values.

#include "ShaderBuilder.h"

namespace mlir::pumice {

SmallVector<Value> ShaderBuilder::addVariables(TypeRange types) {
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(&function.front());
  return llvm::map_to_vector(types, [&](Type type) -> Value {
    auto storage = spirv::StorageClass::Function;
    return spirv::VariableOp::create(
        b, spirv::PointerType::get(convert(type), storage), storage,
        /*initializer=*/nullptr);
  });
}

void ShaderBuilder::assign(ValueRange variables, ValueRange originals) {
  for (auto [variable, original] : llvm::zip_equal(variables, originals))
    spirv::StoreOp::create(b, variable, get(original));
}

void ShaderBuilder::bind(ValueRange originals, ValueRange variables) {
  for (auto [original, variable] : llvm::zip_equal(originals, variables))
    values.map(original, spirv::LoadOp::create(b, variable).getResult());
}

void ShaderBuilder::translate(scf::ForOp op) {
  SmallVector<Value> carried = addVariables(op.getResultTypes());
  Value counter = addVariables(op.getLowerBound().getType()).front();
  assign(carried, op.getInitArgs());
  assign(counter, op.getLowerBound());

  // A loop with barriers is a tiler's main loop, which is unrolled enough.
  bool isTiled = !op.getBody()->getOps<kernel::BarrierOp>().empty();
  auto loop = spirv::LoopOp::create(b, isTiled ? spirv::LoopControl::DontUnroll
                                               : spirv::LoopControl::None);
  auto addBlock = [&] { return &loop.getBody().emplaceBlock(); };
  Block *entry = addBlock(), *header = addBlock(), *body = addBlock(),
        *latch = addBlock(), *merge = addBlock();

  b.setInsertionPointToEnd(entry);
  spirv::BranchOp::create(b, header);
  b.setInsertionPointToEnd(header);
  bind(op.getInductionVar(), counter);
  Value i = get(op.getInductionVar());
  spirv::BranchConditionalOp::create(
      b, spirv::SLessThanOp::create(b, i, get(op.getUpperBound())), body,
      ValueRange(), merge, ValueRange());
  b.setInsertionPointToEnd(body);
  bind(op.getRegionIterArgs(), carried);
  translateBlock(*op.getBody());
  assign(carried, op.getYieldedValues());
  spirv::BranchOp::create(b, latch);
  b.setInsertionPointToEnd(latch);
  spirv::StoreOp::create(b, counter,
                         spirv::IAddOp::create(b, i, get(op.getStep())));
  spirv::BranchOp::create(b, header);
  b.setInsertionPointToEnd(merge);
  spirv::MergeOp::create(b);

  b.setInsertionPointAfter(loop);
  bind(op.getResults(), carried);
}

void ShaderBuilder::translate(scf::IfOp op) {
  SmallVector<Value> results = addVariables(op.getResultTypes());
  auto selection = spirv::SelectionOp::create(b, spirv::SelectionControl::None);
  auto addBlock = [&] { return &selection.getBody().emplaceBlock(); };
  Block *header = addBlock(), *taken = addBlock(), *other = addBlock(),
        *merge = addBlock();

  b.setInsertionPointToEnd(header);
  spirv::BranchConditionalOp::create(b, get(op.getCondition()), taken,
                                     ValueRange(), other, ValueRange());
  for (auto [region, block] :
       llvm::zip(op->getRegions(), std::array{taken, other})) {
    b.setInsertionPointToEnd(block);
    for (Block &body : region) {
      translateBlock(body);
      assign(results, body.back().getOperands());
    }
    spirv::BranchOp::create(b, merge);
  }
  b.setInsertionPointToEnd(merge);
  spirv::MergeOp::create(b);

  b.setInsertionPointAfter(selection);
  bind(op.getResults(), results);
}

Value ShaderBuilder::getMinimum() {
  if (minimum)
    return minimum;
  minimum = addVariables(b.getI32Type()).front();
  OpBuilder::InsertionGuard guard(b);
  Block &entry = function.front();
  b.setInsertionPoint(
      &entry, llvm::find_if_not(entry, llvm::IsaPred<spirv::VariableOp>));
  spirv::StoreOp::create(b, minimum, constant(-1));
  return minimum;
}

void ShaderBuilder::translate(kernel::TrackMinOp op) {
  Value old = spirv::LoadOp::create(b, getMinimum());
  spirv::StoreOp::create(b, minimum,
                         spirv::GLUMinOp::create(b, old, get(op.getValue())));
}

Value ShaderBuilder::translate(kernel::TrackedMinOp) {
  return spirv::LoadOp::create(b, getMinimum());
}

} // namespace mlir::pumice
