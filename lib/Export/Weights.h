#ifndef PUMICE_LIB_EXPORT_WEIGHTS_H
#define PUMICE_LIB_EXPORT_WEIGHTS_H

#include "Encoding.h"
#include "pumice/Dialect/Pumice/IR/PumiceOps.h"
#include "pumice/Support/Safetensors.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace mlir::pumice {

/// A module's weight section: one copy of each weight and inline constant,
/// however many programs use it. No data is read until it is written out.
class WeightTable {
public:
  /// The file is opened when a weight first needs it.
  explicit WeightTable(std::string path) : path(std::move(path)) {}

  /// Both give an index into the table.
  FailureOr<uint32_t> add(WeightOp weight);
  FailureOr<uint32_t> add(arith::ConstantOp constant);

  std::vector<std::unique_ptr<format::WeightT>> describe() const;
  ::pumice::Result<> produce(size_t index,
                             const ::pumice::WeightSink &sink) const;
  Location getLoc(size_t index) const { return entries[index].loc; }

private:
  struct Entry {
    std::string name;
    ShapedType type;
    Location loc;
    /// One of these holds the data.
    DenseElementsAttr elements;
    Safetensors::Tensor stored;
    /// Or the runtime finds it in this file.
    std::string file = {};
    uint64_t offset = 0;
  };

  ::pumice::Result<Safetensors::Tensor> findInFile(StringRef name,
                                                   ShapedType type);

  std::string path;
  std::optional<Safetensors> file;
  std::vector<Entry> entries;
  /// By a weight's attributes or a constant's value, and its type.
  DenseMap<std::pair<Attribute, Type>, uint32_t> indices;
};

} // namespace mlir::pumice

#endif // PUMICE_LIB_EXPORT_WEIGHTS_H
