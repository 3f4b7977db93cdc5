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
  SetVector<StringRef> texts;
  loc->walk([&](Location part) {
    if (auto explained = dyn_cast<FusedLocWith<StringAttr>>(part))
      texts.insert(explained.getMetadata());
    return WalkResult::advance();
  });
  return {texts.rbegin(), texts.rend()};
}

std::string describeOp(Operation *op) {
  StringRef kind = op->getName().getStringRef();
  SmallVector<StringRef> nodes = getNodeNames(op->getLoc());
  return nodes.empty() ? kind.str()
                       : (kind + " of node '" + nodes.front() + "'").str();
}

} // namespace mlir::pumice
