// How a matrix of weights is stored. In every encoding, a weight is
//
//   (code - zero) * scale - offset
//
// where a group of neighbours along K share all but the code, and a table of
// levels may replace `code - zero`.

#ifndef PUMICE_DIALECT_PUMICE_IR_ENCODING_H
#define PUMICE_DIALECT_PUMICE_IR_ENCODING_H

#include "pumice/Dialect/Pumice/IR/Index.h"

namespace mlir::pumice {

/// What choosing a schedule needs to know of an encoding.
struct CodeFormat {
  int64_t bits, groupSize;
  /// Whether fragment order, which has an f16 for each scale and offset and no
  /// table of levels, can hold the codes at about their present size.
  bool canBePacked;
  bool hasTable = false;
};

/// An encoding in which each row is a sequence of self-contained blocks.
struct BlockFormat {
  /// `count` bits of one of the block's bytes, from bit `shift` up.
  struct Bits {
    Index byte, shift;
    int64_t count;
  };
  /// The number that `parts` spell, lowest first, less `zero`.
  struct Integer {
    SmallVector<Bits, 2> parts;
    int64_t zero = 0;
    /// Whether the highest bit is inverted, which makes it two's complement.
    bool isSigned = false;

    int64_t countBits() const;
  };
  /// A float that the whole block shares, times a group's own integer, if any.
  struct Factor {
    enum Kind : uint8_t { Half, NegatedHalf, PowerOfTwo };

    int64_t byte;
    std::optional<Integer> multiplier = std::nullopt;
    Kind kind = Half;
  };
  struct Terms {
    Integer code;
    Factor scale;
    std::optional<Factor> offset = std::nullopt;
  };

  static ArrayRef<BlockFormat> getAll();
  /// Null if there is none.
  static const BlockFormat *find(StringRef name);

  int64_t countBytes() const;
  CodeFormat getCodeFormat() const;

  StringLiteral name;
  int64_t elements, groupSize;
  /// The sizes of the consecutive parts of a block that loads find aligned once
  /// each lies in a tensor of its own. No field straddles two.
  SmallVector<int64_t, 3> planes;
  /// Where the terms of the block's `i`th weight lie.
  Terms (*locate)(const Index &i);
  ArrayRef<float> levels = {};
};

} // namespace mlir::pumice

#endif // PUMICE_DIALECT_PUMICE_IR_ENCODING_H
