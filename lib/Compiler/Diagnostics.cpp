#include "pumice/Compiler/Diagnostics.h"

#include "pumice/Dialect/Pumice/IR/NodeNames.h"

#include "mlir/IR/Remarks.h"

namespace mlir::pumice {

/// A fused kernel may stand for hundreds of nodes.
static constexpr size_t kMaxNames = 4;

static StringRef getLabel(DiagnosticSeverity severity) {
  switch (severity) {
  case DiagnosticSeverity::Error:
    return "error";
  case DiagnosticSeverity::Warning:
    return "warning";
  case DiagnosticSeverity::Remark:
    return "remark";
  case DiagnosticSeverity::Note:
    return "note";
  }
  llvm_unreachable("unknown severity");
}

static void printLine(const Diagnostic &diagnostic, raw_ostream &os) {
  Location loc = diagnostic.getLocation();
  if (auto place = loc->findInstanceOf<FileLineColLoc>()) {
    os << place.getFilename().getValue();
    // A module that the parser supplied has no line.
    if (place.getLine() > 0)
      os << ':' << place.getLine() << ':' << place.getColumn();
    os << ": ";
  }
  os << getLabel(diagnostic.getSeverity()) << ": ";

  if (SmallVector<StringRef> names = getNodeNames(loc); !names.empty()) {
    os << (names.size() == 1 ? "node '" : "nodes '")
       << llvm::join(ArrayRef(names).take_front(kMaxNames), "', '") << "'";
    if (names.size() > kMaxNames)
      os << " and " << names.size() - kMaxNames << " more";
    os << ": ";
  }
  os << diagnostic << '\n';
}

void printDiagnostic(const Diagnostic &diagnostic, raw_ostream &os) {
  printLine(diagnostic, os);
  for (const Diagnostic &note : diagnostic.getNotes())
    printLine(note, os);
}

namespace {
struct RemarkPrinter : remark::detail::MLIRRemarkStreamerBase {
  explicit RemarkPrinter(ModuleOp model) : functions(model) {}

  void streamOptimizationRemark(const remark::detail::Remark &each) override {
    if (functions.lookup(each.getFunction()))
      emitRemark(each.getLocation(), each.getArgs().front().val);
  }

  SymbolTable functions;
};
} // namespace

void printRemarks(ModuleOp model) {
  remark::RemarkCategories categories;
  categories.analysis = ".*";
  (void)remark::enableOptimizationRemarks(
      *model.getContext(), std::make_unique<RemarkPrinter>(model),
      std::make_unique<remark::RemarkEmittingPolicyAll>(), categories);
}

} // namespace mlir::pumice
