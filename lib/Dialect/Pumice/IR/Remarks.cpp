#include "pumice/Dialect/Pumice/IR/Remarks.h"

#include "pumice/Dialect/Pumice/IR/NodeNames.h"

#include "mlir/IR/Remarks.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

namespace mlir::pumice {

void explain(Operation *op, StringRef topic, const Twine &text) {
  auto message = StringAttr::get(op->getContext(), text);
  auto options = remark::RemarkOpts::name("pumice").category(topic);
  if (auto function = op->getParentOfType<FunctionOpInterface>())
    options = options.function(function.getName());
  remark::analysis(op->getLoc(), options) << message.getValue();
  op->setLoc(FusedLoc::get(op->getLoc(), message, op->getContext()));
}

SmallVector<StringRef> getRemarks(Location loc) {
  SmallVector<StringRef> texts;
  while (auto explained = dyn_cast<FusedLocWith<StringAttr>>(loc)) {
    texts.insert(texts.begin(), explained.getMetadata());
    if (explained.getLocations().empty())
      break;
    loc = explained.getLocations().front();
  }
  return texts;
}

std::string describeOp(Operation *op) {
  StringRef kind = op->getName().getStringRef();
  SmallVector<StringRef> nodes = getNodeNames(op->getLoc());
  return nodes.empty() ? kind.str()
                       : (kind + " of node '" + nodes.front() + "'").str();
}

} // namespace mlir::pumice
