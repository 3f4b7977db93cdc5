// Maps and row reductions are bound by memory, so simple rules choose their
// schedules, with no cost model: load as widely as possible, and fill the
// device.

#include "Rules.h"

#include "Legality.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::pumice {

/// Added to the rank of the schedules that are offered only for the tuner.
constexpr double kSecondChoice = 10;

namespace {

class RuleLister {
public:
  RuleLister(KernelOp kernel, const Target &target,
             function_ref<void(Attribute, double)> offer)
      : kernel(kernel), context(kernel.getContext()), dims(kernel),
        target(target), offer(offer),
        invocations(llvm::bit_floor(std::min(256U, target.maxInvocations))),
        wave(target.computeUnits * invocations) {}

  /// Each element of the result is reduced from so many `terms`.
  void listMaps(double rank, int64_t terms = 1) {
    MapScheduleAttr first =
        getWindowWidth() > 0 && terms > 1 ? chooseStrips(terms) : chooseMap();
    offer(first, rank);
    for (int64_t size : {invocations, getHalf()})
      for (int64_t width = getMapVector();
           width > 0 && width * 4 >= first.getVector(); width /= 2)
        for (int64_t length : getStrips(width))
          for (int64_t passes = 1; passes <= (kernel.getAnchor() ? 1 : 4);
               passes *= 2)
            offer(MapScheduleAttr::get(context, size, width, passes, length),
                  rank + kSecondChoice);
  }

  std::string listRows(const Rows &rows) {
    int64_t length = dims.getMax(rows.length), count = dims.getMax(rows.count);
    int64_t perChunk = getElementTypeOrSelf(rows.input).isF64() ? 2 : 8;
    bool across = length * count > 0 && isBestAcrossRows(rows, perChunk);
    int64_t vector =
        getRowVector(rows, across, across ? perChunk / 2 : perChunk);
    int64_t items = across ? length : length / vector,
            slots = across ? count / vector : count;
    RowReduceScheduleAttr first = chooseTeams(slots, items, vector, across);
    int64_t size = first.getInvocations(), team = first.getRowInvocations();
    bool isShort =
        length <= 9 || (across && team == 1) || (length <= 32 && across) ||
        (across && getWindowWidth() > 0 && count / vector >= wave / 4);
    bool isMap = rows.op->hasTrait<trait::Indexable>();
    if (isMap)
      listMaps(isShort ? 0 : 2, length);
    offer(first, 1);

    for (int64_t other : {size, invocations, size / 2})
      for (int64_t width : {vector, getRowVector(rows, across, perChunk)})
        for (team = 1; team <= std::min(other, items); team *= 2)
          if (other * (across ? width : 1) * 8 <= target.sharedMemoryBytes)
            offer(RowReduceScheduleAttr::get(context, other, team, width,
                                             across, /*copies=*/1),
                  1 + kSecondChoice);
    return llvm::formatv(isMap && isShort
                             ? "one invocation can take a row of {0} elements"
                             : "invocations must share rows of {0} elements",
                         length);
  }

private:
  int64_t getHalf() const { return std::max<int64_t>(invocations / 2, 1); }

  int64_t countElements() {
    return dims.getMaxElements(getMapped(kernel).getType());
  }

  /// For `slots` teams, each of which loads so many `items`.
  RowReduceScheduleAttr chooseTeams(int64_t slots, int64_t items,
                                    int64_t vector, bool across) {
    int64_t size = invocations, neighbours = across ? 8 : 1;
    // What is small stays in the cache, and needs workgroups more than lines.
    while (neighbours > 1 && items * neighbours >= 2 * size &&
           slots / neighbours < target.computeUnits &&
           items * slots <= 4 * wave)
      neighbours /= 2;
    // Few long rows get the largest workgroups that the target has.
    while (2 * size <= target.maxInvocations &&
           slots / neighbours < 2 * target.computeUnits &&
           items * neighbours >= (across ? 32 : 8) * size &&
           2 * size * (across ? vector : 1) * 8 <= target.sharedMemoryBytes)
      size *= 2;
    // Grow the team until rows fit in registers and the device is full.
    int64_t team = 1;
    while (
        team < size / neighbours && 2 * team <= items &&
        ((!across && (team < 8 || items > 4 * team)) ||
         (across && !isa<ReduceOp>(kernel.getAnchor()) && items > 16 * team) ||
         slots * team < 2 * wave))
      team *= 2;
    // Smaller workgroups spread few rows over more compute units.
    if (size == invocations && team * neighbours <= getHalf() &&
        slots * team < wave)
      size = getHalf();
    // Idle compute units take shares of the results, if those are many.
    int64_t copies = 1, mostCopies = mayHaveCopies(kernel) ? 8 : 1;
    while (copies < mostCopies && items >= 2 * (copies + 1) * team &&
           2 * copies * slots * team <= target.computeUnits * size)
      copies *= 2;
    return RowReduceScheduleAttr::get(context, size, team, vector, across,
                                      copies);
  }

  MapScheduleAttr chooseMap() {
    int64_t elements = countElements(), vector = getMapVector(), unroll = 1;
    // A small reduction gains more from invocations than from wide loads.
    while (kernel.getAnchor() && vector > 2 && elements / vector < wave)
      vector /= 2;
    if (kernel.getAnchor() || elements / vector < wave)
      return MapScheduleAttr::get(context, invocations, vector, unroll, 1);
    if (elements / vector >= 32 * wave)
      unroll = getResultsPerChunk(kernel) / vector;
    // If a vector takes many loads, and a narrower one takes fewer, then lanes
    // should take turns: those side by side then read the same cache lines.
    Value mapped = getMapped(kernel);
    int64_t loads = vector > 2 ? countLoads(kernel, mapped, vector) : 0;
    while (vector > 2 && 2 * loads >= 3 * vector) {
      int64_t fewer = countLoads(kernel, mapped, vector / 2);
      if (2 * loads < 3 * fewer)
        break;
      loads = fewer;
      vector /= 2;
      unroll *= 2;
    }
    return MapScheduleAttr::get(context, invocations, vector, unroll, 1);
  }

  /// For a reduction of windows. Its code grows with the vector times the
  /// strip, and a long kernel is slow to fetch, so vectors are narrow. A large
  /// window is bound by arithmetic, of which a long strip saves the most.
  MapScheduleAttr chooseStrips(int64_t terms) {
    int64_t elements = countElements();
    bool isLarge = terms > 25;
    int64_t vector = std::min<int64_t>(
        getMapVector(), isLarge && elements >= 48 * wave ? 4 : 2);
    // A driver loads three rows of taps at once, each with its weights.
    while (target.registers != 0 && vector > 1 &&
           2 * vector * 3 * getWindowWidth() > target.registers)
      vector /= 2;
    int64_t strip = 1;
    SmallVector<int64_t> strips = getStrips(vector);
    for (int64_t longer : llvm::drop_begin(strips))
      if ((terms > 16 || longer <= 4) &&
          elements / (vector * longer) >= (isLarge ? 1 : 2) * wave &&
          countLineWork(longer) < countLineWork(strip))
        strip = longer;
    return MapScheduleAttr::get(context, getHalf(), vector, /*unroll=*/1,
                                strip);
  }

  int64_t getMapVector() {
    Shape shape = getShape(getMapped(kernel));
    // A vector that straddles two pixels would read each window on its own.
    bool staysInPixel = getWindowWidth() > 0 && !shape.empty() &&
                        dims.getDivisor(shape.back()) % 2 == 0;
    return getVectorWidth(dims.getDivisor(staysInPixel
                                              ? shape.back()
                                              : getProduct(shape, context)),
                          getResultsPerChunk(kernel));
  }

  /// The taps along the last spatial axis; 0 without a window.
  int64_t getWindowWidth() {
    auto windows = kernel.getBody()->getOps<WindowsOp>();
    return windows.empty() ? 0 : (*windows.begin()).getWindow().back();
  }

  /// The strip lengths worth trying. Strips save loads only if windows overlap.
  SmallVector<int64_t> getStrips(int64_t vector) {
    SmallVector<int64_t> strips = {1};
    Shape shape = getShape(getMapped(kernel));
    if (getWindowWidth() == 0 || shape.size() < 2 ||
        dims.getDivisor(shape.back()) % vector != 0)
      return strips;
    for (int64_t strip = 2; strip <= target.maxAccumulators / 16; ++strip)
      if (holdsStrip(shape.end()[-2], strip, dims))
        strips.push_back(strip);
    return strips;
  }

  /// The multiply-adds and loads for one line of an image, taken in strips.
  int64_t countLineWork(int64_t strip) {
    int64_t width = dims.getMax(getShape(getMapped(kernel)).end()[-2]),
            taps = getWindowWidth();
    return llvm::divideCeilSigned(width, strip) *
           (strip * taps + 2 * (strip + 2 * taps));
  }

  /// Whether neighbouring rows take fewer loads than neighbours within a row.
  bool isBestAcrossRows(const Rows &rows, int64_t width) {
    Shape shape = getShape(rows.input);
    auto countLoadsAlongLast = [&](bool inRow) -> int64_t {
      for (int64_t axis : llvm::reverse(llvm::seq(std::ssize(shape))))
        if (shape[axis] != 1 && llvm::is_contained(rows.axes, axis) == inRow)
          return countLoads(kernel, rows.input, axis, width) * 2 -
                 (axis + 1 == std::ssize(shape));
      return INT64_MAX;
    };
    return countLoadsAlongLast(false) < countLoadsAlongLast(true);
  }

  /// The vector width. If a row's axes are not adjacent, it divides the last.
  int64_t getRowVector(const Rows &rows, bool across, int64_t limit) {
    bool liesApart = !across && rows.axes.size() > 1 &&
                     rows.axes.end()[-2] + 1 != rows.axes.back();
    return getVectorWidth(dims.getDivisor(across      ? rows.count
                                          : liesApart ? rows.row.back()
                                                      : rows.length),
                          limit);
  }

  KernelOp kernel;
  MLIRContext *context;
  Dims dims;
  const Target &target;
  function_ref<void(Attribute, double)> offer;
  /// The usual workgroup size, and that times the number of compute units.
  int64_t invocations, wave;
};

} // namespace

std::string listByRules(KernelOp kernel, const Target &target,
                        function_ref<void(Attribute, double)> offer) {
  RuleLister lister(kernel, target, offer);
  if (isa_and_present<RowOpInterface>(kernel.getAnchor()))
    return lister.listRows(Rows(kernel.getAnchor()));
  lister.listMaps(0);
  return "no invocation needs the work of another";
}

} // namespace mlir::pumice
