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

void ShaderBuilder::emitLoop(spirv::LoopControl control,
                             function_ref<Value()> test,
                             function_ref<void()> body,
                             function_ref<void()> advance) {
  auto loop = spirv::LoopOp::create(b, control);
  auto addBlock = [&] { return &loop.getBody().emplaceBlock(); };
  Block *entry = addBlock(), *header = addBlock(), *trip = addBlock(),
        *latch = addBlock(), *merge = addBlock();

  b.setInsertionPointToEnd(entry);
  spirv::BranchOp::create(b, header);
  b.setInsertionPointToEnd(header);
  spirv::BranchConditionalOp::create(b, test(), trip, ValueRange(), merge,
                                     ValueRange());
  b.setInsertionPointToEnd(trip);
  body();
  spirv::BranchOp::create(b, latch);
  b.setInsertionPointToEnd(latch);
  advance();
  spirv::BranchOp::create(b, header);
  b.setInsertionPointToEnd(merge);
  spirv::MergeOp::create(b);
  b.setInsertionPointAfter(loop);
}

SmallVector<Vector> ShaderBuilder::repeat(
    ArrayRef<Vector> initial,
    function_ref<SmallVector<Vector>(ArrayRef<Vector>)> step) {
  SmallVector<Value> variables =
      addVariables(llvm::map_to_vector(initial, std::mem_fn(&Vector::getType)));
  auto save = [&](ArrayRef<Vector> scalars) {
    for (auto [variable, scalar] : llvm::zip_equal(variables, scalars))
      spirv::StoreOp::create(b, variable, scalar[0]);
  };
  auto restore = [&] {
    return llvm::map_to_vector(variables, [&](Value variable) {
      return Vector(b, spirv::LoadOp::create(b, variable).getResult());
    });
  };
  save(initial);
  emitLoop(
      spirv::LoopControl::DontUnroll,
      [&]() -> Value {
        Value first = spirv::LoadOp::create(b, variables.front());
        return spirv::INotEqualOp::create(b, first, constant(0));
      },
      [&] { save(step(restore())); }, [] {});
  return restore();
}

void ShaderBuilder::translate(scf::ForOp op) {
  SmallVector<Value> carried = addVariables(op.getResultTypes());
  Value counter = addVariables(op.getLowerBound().getType()).front(),
        i = op.getInductionVar();
  assign(carried, op.getInitArgs());
  assign(counter, op.getLowerBound());

  // A loop that has barriers, or takes matrices apart, is a tiler's own, and is
  // unrolled enough.
  bool isTiled = llvm::any_of(
      *op.getBody(), llvm::IsaPred<kernel::BarrierOp, kernel::MatrixToWordsOp>);
  emitLoop(
      isTiled ? spirv::LoopControl::DontUnroll : spirv::LoopControl::None,
      [&]() -> Value {
        bind(i, counter);
        return spirv::SLessThanOp::create(b, get(i), get(op.getUpperBound()));
      },
      [&] {
        bind(op.getRegionIterArgs(), carried);
        translateBlock(*op.getBody());
        assign(carried, op.getYieldedValues());
      },
      [&] {
        spirv::StoreOp::create(
            b, counter, spirv::IAddOp::create(b, get(i), get(op.getStep())));
      });
  bind(op.getResults(), carried);
}

void ShaderBuilder::translate(scf::IfOp op) {
  SmallVector<Value> results = addVariables(op.getResultTypes());
  auto selection = spirv::SelectionOp::create(b, spirv::SelectionControl::None);
  auto addBlock = [&] { return &selection.getBody().emplaceBlock(); };
  Block *header = addBlock(), *taken = addBlock(), *other = addBlock(),
        *merge = op.elseBlock() ? addBlock() : other;

  b.setInsertionPointToEnd(header);
  spirv::BranchConditionalOp::create(b, get(op.getCondition()), taken,
                                     ValueRange(), other, ValueRange());
  for (auto [region, block] :
       llvm::zip(op->getRegions(), std::array{taken, other})) {
    for (Block &body : region) {
      b.setInsertionPointToEnd(block);
      translateBlock(body);
      assign(results, body.back().getOperands());
      spirv::BranchOp::create(b, merge);
    }
  }
  b.setInsertionPointToEnd(merge);
  spirv::MergeOp::create(b);

  b.setInsertionPointAfter(selection);
  bind(op.getResults(), results);
}

Value ShaderBuilder::call(StringRef name, ValueRange operands,
                          function_ref<Value(ValueRange)> define) {
  spirv::FuncOp &callee = callees[name];
  if (!callee) {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPoint(function);
    callee = spirv::FuncOp::create(
        b, name, b.getFunctionType(operands.getTypes(), b.getI32Type()),
        spirv::FunctionControl::Inline);
    b.setInsertionPointToEnd(callee.addEntryBlock());
    spirv::ReturnValueOp::create(b, define(callee.getArguments()));
  }
  return spirv::FunctionCallOp::create(b, b.getI32Type(),
                                       SymbolRefAttr::get(callee), operands)
      .getResult(0);
}

} // namespace mlir::pumice
