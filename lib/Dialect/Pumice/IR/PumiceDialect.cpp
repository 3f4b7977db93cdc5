#include "pumice/Dialect/Pumice/IR/PumiceOps.h"

#include "pumice/Target/Targets.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/StringSet.h"

#include "pumice/Dialect/Pumice/IR/PumiceDialect.cpp.inc"
#include "pumice/Dialect/Pumice/IR/PumiceInterfaces.cpp.inc"

#define GET_OP_CLASSES
#include "pumice/Dialect/Pumice/IR/PumiceOps.cpp.inc"

namespace mlir::pumice {

bool isSupportedArithmetic(Operation *op) {
  using namespace arith;
  return isa<AddFOp, SubFOp, MulFOp, DivFOp, RemFOp, NegFOp, MaximumFOp,
             MinimumFOp, MaxNumFOp, MinNumFOp, CmpFOp, SelectOp, AddIOp, SubIOp,
             MulIOp, DivSIOp, DivUIOp, RemSIOp, RemUIOp, MaxSIOp, MaxUIOp,
             MinSIOp, MinUIOp, AndIOp, OrIOp, XOrIOp, ShLIOp, ShRSIOp, ShRUIOp,
             CmpIOp, ExtFOp, TruncFOp, ExtSIOp, ExtUIOp, TruncIOp, SIToFPOp,
             UIToFPOp, FPToSIOp, FPToUIOp, BitcastOp, math::AbsFOp,
             math::AbsIOp, math::CeilOp, math::FloorOp, math::RoundEvenOp,
             math::SqrtOp, math::RsqrtOp, math::FmaOp, math::ExpOp, math::LogOp,
             math::TanhOp, math::ErfOp, math::PowFOp, math::SinOp, math::CosOp>(
      op);
}

namespace {
struct FreeModel : FreeOpInterface::FallbackModel<FreeModel> {};
} // namespace

void PumiceDialect::initialize() {
  arith::ExtFOp::attachInterface<FreeModel>(*getContext());
  arith::TruncFOp::attachInterface<FreeModel>(*getContext());
  registerAttributes();
  addOperations<
#define GET_OP_LIST
#include "pumice/Dialect/Pumice/IR/PumiceOps.cpp.inc"
      >();
}

static LogicalResult expect(bool holds, Operation *op, NamedAttribute attribute,
                            StringRef what) {
  if (holds)
    return success();
  return op->emitError() << "expected " << attribute.getName() << " to be "
                         << what << ", found " << attribute.getValue();
}

static LogicalResult verifyDims(Operation *op, NamedAttribute attribute) {
  auto dims = dyn_cast<ArrayAttr>(attribute.getValue());
  if (failed(expect(dims && dims.size() <= kMaxDims &&
                        llvm::all_of(dims, llvm::IsaPred<DimAttr>),
                    op, attribute, "an array of at most 64 #pumice.dim")))
    return failure();
  llvm::StringSet<> names;
  for (auto dim : dims.getAsRange<DimAttr>())
    if (!names.insert(dim.getName()).second)
      return op->emitError()
             << "dimension " << dim.getName() << " is declared twice";
  return success();
}

LogicalResult
PumiceDialect::verifyOperationAttribute(Operation *op,
                                        NamedAttribute attribute) {
  StringRef name = attribute.getName();
  Attribute value = attribute.getValue();
  auto entries = dyn_cast<DictionaryAttr>(value);
  if (name == kVersionAttr) {
    auto version = dyn_cast<IntegerAttr>(value);
    return expect(version && version.getValue() == kVersion, op, attribute,
                  "1, the newest that this release reads");
  }
  if (name == kDimsAttr)
    return verifyDims(op, attribute);
  if (name == kWeightsAttr)
    return expect(isa<StringAttr>(value), op, attribute, "a file name");
  if (name == kMetadataAttr) {
    auto isText = [](NamedAttribute entry) {
      return isa<StringAttr>(entry.getValue());
    };
    return expect(entries && llvm::all_of(entries, isText), op, attribute,
                  "a dictionary of strings");
  }
  if (name == kTargetAttr) {
    if (auto target = readTarget(value); !target)
      return op->emitError() << name << ": " << target.error().message;
    return success();
  }
  if (name == kVariantAttr)
    return expect(isa<FlatSymbolRefAttr>(value), op, attribute, "a function");
  if (name == kCheckAttr)
    return expect(entries != nullptr, op, attribute, "a dictionary");
  if (name == kScheduleAttr)
    return expect(isSchedule(value), op, attribute, "a schedule");
  if (name == kPrecisionAttr) {
    auto type = dyn_cast<TypeAttr>(value);
    return expect(type && isNarrowFloat(type.getValue()), op, attribute,
                  "f16 or bf16");
  }
  if (name == kOverflowLimitAttr)
    return expect(isa<FloatAttr>(value), op, attribute, "a float");
  if (name == kOverflowNodesAttr) {
    auto nodes = dyn_cast<ArrayAttr>(value);
    return expect(nodes && llvm::all_of(nodes, llvm::IsaPred<StringAttr>), op,
                  attribute, "an array of strings");
  }
  if (name == kKeepF32Attr)
    return expect(isa<UnitAttr>(value), op, attribute, "without a value");
  return op->emitError() << "unknown attribute " << attribute.getName();
}

static LogicalResult verifySignatureAttribute(Operation *op,
                                              NamedAttribute attribute) {
  Attribute value = attribute.getValue();
  if (attribute.getName() == PumiceDialect::kNameAttr ||
      attribute.getName() == PumiceDialect::kStateAttr)
    return expect(isa<StringAttr>(value), op, attribute, "a string");
  if (attribute.getName() == PumiceDialect::kUnsignedAttr)
    return expect(isa<UnitAttr>(value), op, attribute, "without a value");
  return op->emitError() << "unknown attribute " << attribute.getName();
}

LogicalResult
PumiceDialect::verifyRegionArgAttribute(Operation *op, unsigned, unsigned,
                                        NamedAttribute attribute) {
  return verifySignatureAttribute(op, attribute);
}

LogicalResult
PumiceDialect::verifyRegionResultAttribute(Operation *op, unsigned, unsigned,
                                           NamedAttribute attribute) {
  return verifySignatureAttribute(op, attribute);
}

} // namespace mlir::pumice
