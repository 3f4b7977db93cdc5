#include "pumice/Dialect/Pumice/IR/PumiceAttrs.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

template <>
struct mlir::FieldParser<mlir::pumice::MNK> {
  static FailureOr<pumice::MNK> parse(AsmParser &parser) {
    SMLoc location = parser.getCurrentLocation();
    SmallVector<int64_t> sizes;
    if (parser.parseDimensionList(sizes, /*allowDynamic=*/false,
                                  /*withTrailingX=*/false))
      return failure();
    if (sizes.size() != 3)
      return parser.emitError(location, "expected three sizes, MxNxK");
    return pumice::MNK{sizes[0], sizes[1], sizes[2]};
  }
};

#include "pumice/Dialect/Pumice/IR/PumiceEnums.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "pumice/Dialect/Pumice/IR/PumiceAttrs.cpp.inc"

namespace mlir::pumice {

using EmitError = function_ref<InFlightDiagnostic()>;

void PumiceDialect::registerAttributes() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "pumice/Dialect/Pumice/IR/PumiceAttrs.cpp.inc"
      >();
}

//===----------------------------------------------------------------------===//
// Dimensions and sizes
//===----------------------------------------------------------------------===//

LogicalResult DimAttr::verify(EmitError emitError, StringAttr name, int64_t min,
                              int64_t max, int64_t step) {
  if (min < 0 || min > max || max > INT32_MAX || step < 1 || step > INT32_MAX)
    return emitError() << "dimension " << name
                       << " needs 0 <= min <= max < 2^31 and a positive step";
  return success();
}

LogicalResult SizesAttr::verifyEncoding(ArrayRef<int64_t> shape, Type,
                                        EmitError emitError) const {
  size_t dynamic = llvm::count_if(shape, ShapedType::isDynamic);
  if (dynamic != getSizes().size() || dynamic == 0)
    return emitError() << "expected one size for each of " << dynamic
                       << " dynamic axes, found " << getSizes().size();
  for (AffineExpr size : getSizes())
    if (isa<AffineConstantExpr>(size))
      return emitError() << "a constant size belongs in the shape";
  return success();
}

//===----------------------------------------------------------------------===//
// Schedules
//===----------------------------------------------------------------------===//

bool isSchedule(Attribute attribute) {
  return isa<MapScheduleAttr, RowReduceScheduleAttr, SmallBatchScheduleAttr,
             GemvScheduleAttr, RegisterTileScheduleAttr, MatrixScheduleAttr,
             MatrixAttentionScheduleAttr, TeamAttentionScheduleAttr,
             PackScheduleAttr>(attribute);
}

static LogicalResult verifyCounts(EmitError emitError,
                                  std::initializer_list<int64_t> counts) {
  for (int64_t count : counts)
    if (count < 1 || count > 4096)
      return emitError()
             << "expected a schedule's counts to be from 1 to 4096, "
                "found "
             << count;
  return success();
}

static LogicalResult verifyVector(EmitError emitError, StringRef name,
                                  int64_t width) {
  if (width > 32 || !llvm::isPowerOf2_64(width))
    return emitError() << "expected " << name
                       << " to be a power of two up to 32, found " << width;
  return success();
}

static LogicalResult verifyTeam(EmitError emitError, StringRef name,
                                int64_t team, int64_t invocations) {
  if (!llvm::isPowerOf2_64(team) || invocations % team)
    return emitError() << "expected " << name
                       << " to be a power of two that divides invocations";
  return success();
}

static LogicalResult verifyTile(EmitError emitError, MNK tile, MNK unit,
                                StringRef unitName) {
  if (tile.m % unit.m || tile.n % unit.n || tile.k % unit.k)
    return emitError() << "expected tile to be a multiple of " << unitName
                       << ", " << unit.m << "x" << unit.n << "x" << unit.k;
  return success();
}

LogicalResult MapScheduleAttr::verify(EmitError emitError, int64_t invocations,
                                      int64_t vector, int64_t unroll,
                                      int64_t strip) {
  return success(succeeded(verifyCounts(emitError, {invocations, strip})) &&
                 succeeded(verifyVector(emitError, "vector", vector)) &&
                 succeeded(verifyVector(emitError, "unroll", unroll)));
}

LogicalResult RowReduceScheduleAttr::verify(EmitError emitError,
                                            int64_t invocations, int64_t team,
                                            int64_t vector, bool,
                                            int64_t copies) {
  return success(
      succeeded(verifyCounts(emitError, {invocations, team, copies})) &&
      succeeded(verifyTeam(emitError, "row_invocations", team, invocations)) &&
      succeeded(verifyVector(emitError, "vector", vector)));
}

LogicalResult SmallBatchScheduleAttr::verify(EmitError emitError,
                                             int64_t invocations,
                                             int64_t vector) {
  return MapScheduleAttr::verify(emitError, invocations, vector, 1, 1);
}

LogicalResult GemvScheduleAttr::verify(EmitError emitError, int64_t invocations,
                                       int64_t team, int64_t rows,
                                       int64_t columns, int64_t vector, bool,
                                       bool) {
  return success(
      succeeded(verifyCounts(emitError, {invocations, team, rows})) &&
      succeeded(verifyTeam(emitError, "k_invocations", team, invocations)) &&
      succeeded(verifyVector(emitError, "columns", columns)) &&
      succeeded(verifyVector(emitError, "vector", vector)));
}

LogicalResult RegisterTileScheduleAttr::verify(EmitError emitError, MNK tile,
                                               MNK invocations, int64_t splitK,
                                               bool) {
  if (failed(verifyCounts(emitError, {tile.m, tile.n, tile.k, invocations.m,
                                      invocations.n, invocations.k, splitK})))
    return failure();
  if (invocations.k != 1)
    return emitError() << "expected invocations to be MxNx1";
  return verifyTile(emitError, tile, {4 * invocations.m, 4 * invocations.n, 4},
                    "four elements for each invocation");
}

LogicalResult MatrixScheduleAttr::verify(EmitError emitError, MNK fragment,
                                         MNK tile, MNK subgroups, bool,
                                         int64_t splitK, bool, bool) {
  if (failed(verifyCounts(emitError, {fragment.m, fragment.n, fragment.k,
                                      tile.m, tile.n, tile.k, subgroups.m,
                                      subgroups.n, subgroups.k, splitK})))
    return failure();
  if (fragment.m % 8 || fragment.n % 8 || fragment.k % 8)
    return emitError() << "expected fragment to be a multiple of 8x8x8";
  return verifyTile(emitError, tile, fragment * subgroups,
                    "fragment times subgroups");
}

LogicalResult
MatrixAttentionScheduleAttr::verify(EmitError emitError, MNK fragment,
                                    int64_t subgroups, int64_t keys,
                                    int64_t rows, int64_t depthSubgroups,
                                    int64_t valueParts, int64_t splitKeys) {
  if (failed(verifyCounts(emitError,
                          {fragment.m, fragment.n, fragment.k, subgroups, keys,
                           rows, depthSubgroups, valueParts, splitKeys})))
    return failure();
  if (keys % fragment.n || keys % fragment.k)
    return emitError()
           << "expected keys to be a multiple of the fragment's N and K";
  if (subgroups % depthSubgroups)
    return emitError()
           << "expected subgroups to be a multiple of depth_subgroups";
  return success();
}

LogicalResult TeamAttentionScheduleAttr::verify(
    EmitError emitError, int64_t invocations, int64_t depthInvocations,
    int64_t keyTeams, int64_t rows, int64_t keys, int64_t splitKeys) {
  return success(
      succeeded(verifyCounts(emitError, {invocations, depthInvocations,
                                         keyTeams, rows, keys, splitKeys})) &&
      succeeded(verifyVector(emitError, "keys", keys)) &&
      succeeded(verifyTeam(emitError, "depth_invocations times key_teams",
                           depthInvocations * keyTeams, invocations)));
}

LogicalResult PackScheduleAttr::verify(EmitError emitError, int64_t subgroups) {
  return verifyCounts(emitError, {subgroups});
}

} // namespace mlir::pumice
