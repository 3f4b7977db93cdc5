// Elements to and from 32-bit words, without any narrower arithmetic type that
// the target may lack.

#include "ShaderBuilder.h"

namespace mlir::pumice {

/// The bits of the nearest f16, with ties to even. PackHalf2x16 would be one
/// instruction, but it may truncate.
static Vector roundToHalf(const Vector &x) {
  using enum arith::CmpIPredicate;
  Type word = x.getBuilder().getI32Type();
  Vector bits = convert<arith::BitcastOp>(x, word);
  auto number = [&](int32_t value) { return bits.constant(value); };
  auto bitsOf = [&](float value) {
    return number(std::bit_cast<int32_t>(value));
  };
  Vector magnitude = bits & INT32_MAX;

  // Move the exponent's bias from 127 to 15, and round off 13 bits.
  Vector odd = (bits >> 13) & 1;
  Vector rounded = magnitude + (0xFFF - (112 << 23)) + odd;
  Vector normal = apply<arith::MinUIOp>(rounded >> 13, number(0x7C00));
  // Floats near 0.5 are as far apart as subnormal halves, so adding it rounds.
  Vector shifted = 0.5 + convert<arith::BitcastOp>(magnitude, x.getType());
  Vector subnormal = convert<arith::BitcastOp>(shifted, word) - bitsOf(0.5F);

  Vector half =
      select(compare(ult, magnitude, bitsOf(0x1p-14F)), subnormal, normal);
  half =
      select(compare(ugt, magnitude, bitsOf(HUGE_VALF)), number(0x7E00), half);
  Vector sign = (bits >> 16) & 0x8000;
  return half | sign;
}

Value ShaderBuilder::joinWord(ArrayRef<Value> scalars, Type element) {
  Type word = b.getI32Type();
  if (element.isF16() && target.has(Feature::Float16)) {
    Value pair = spirv::CompositeConstructOp::create(
        b, VectorType::get(2, b.getF32Type()),
        ValueRange{scalars.front(), scalars.back()});
    capabilities.insert(spirv::Capability::Float16);
    return spirv::BitcastOp::create(
        b, word,
        spirv::FConvertOp::create(b, VectorType::get(2, element), pair));
  }

  int64_t bits = 8 * getElementBytes(element);
  Value joined;
  for (auto [i, scalar] : llvm::enumerate(scalars)) {
    Value field = scalar;
    if (element.isInteger(1))
      field = spirv::SelectOp::create(b, scalar, constant(1), constant(0));
    else if (element.isF16())
      field = call("round_to_half", scalar,
                   [&](ValueRange x) { return roundToHalf({b, x})[0]; });
    else if (element.isFloat())
      field = spirv::BitcastOp::create(b, word, scalar);
    if (element.isBF16()) {
      // To nearest, ties to even; a NaN must not round up into the sign.
      Value odd = spirv::BitFieldUExtractOp::create(b, field, constant(16),
                                                    constant(1));
      Value rounded = spirv::IAddOp::create(
          b, spirv::IAddOp::create(b, field, constant(0x7FFF)), odd);
      field = spirv::SelectOp::create(
          b, spirv::IsNanOp::create(b, scalar), constant(0x7FC0),
          spirv::ShiftRightLogicalOp::create(b, rounded, constant(16)));
    }
    joined =
        i == 0 ? field
               : spirv::BitFieldInsertOp::create(
                     b, joined, field, constant(static_cast<int64_t>(i) * bits),
                     constant(bits));
  }
  return joined;
}

SmallVector<Value> ShaderBuilder::splitWord(Value word, Type element,
                                            size_t count) {
  Type single = b.getF32Type();
  Value pair;
  if (element.isF16() && target.has(Feature::Float16)) {
    capabilities.insert(spirv::Capability::Float16);
    pair = spirv::FConvertOp::create(
        b, VectorType::get(2, single),
        b.createOrFold<spirv::BitcastOp>(VectorType::get(2, element), word));
  } else if (element.isF16()) {
    pair =
        spirv::GLUnpackHalf2x16Op::create(b, VectorType::get(2, single), word);
  }

  int64_t bits = 8 * getElementBytes(element);
  return llvm::map_to_vector(
      llvm::seq(static_cast<int32_t>(count)), [&](int32_t i) -> Value {
        if (pair)
          return extract(pair, i);
        if (bits == 32)
          return element.isFloat() ? spirv::BitcastOp::create(b, single, word)
                                   : word;
        if (element.isBF16())
          return spirv::BitcastOp::create(
              b, single,
              i == 0
                  ? Value(spirv::ShiftLeftLogicalOp::create(b, word,
                                                            constant(16)))
                  : spirv::BitwiseAndOp::create(b, word, constant(-0x10000)));
        Value field = spirv::BitFieldSExtractOp::create(
            b, word, constant(i * bits), constant(bits));
        return element.isInteger(1)
                   ? spirv::INotEqualOp::create(b, field, constant(0))
                   : field;
      });
}

/// Uses shifts: lavapipe aborts on a bitcast of the pair, in subgroups of 16.
Value ShaderBuilder::joinWords(Value low, Value high, Type element) {
  if (!hasInt64)
    return spirv::CompositeConstructOp::create(b, convert(element),
                                               ValueRange{low, high});
  Type wide = b.getI64Type();
  Value shifted = spirv::ShiftLeftLogicalOp::create(
      b, spirv::UConvertOp::create(b, wide, high), constant(32));
  Value bits = spirv::BitwiseOrOp::create(
      b, shifted, spirv::UConvertOp::create(b, wide, low));
  return element == wide ? bits : spirv::BitcastOp::create(b, element, bits);
}

/// Hides `word` from the driver's optimizer, which would cancel a narrowing
/// against the next widening and lose the rounding. It ORs in a zero that the
/// driver cannot know of: an address's low bits, or the workgroup's Z.
Value ShaderBuilder::hide(Value word) {
  if (!hasInt64)
    return spirv::BitwiseOrOp::create(
        b, word,
        extract(loadBuiltIn("WorkgroupId", VectorType::get(3, word.getType())),
                2));
  Value address = spirv::UConvertOp::create(
      b, b.getI32Type(), get(source.getBody()->getArgument(0)));
  return spirv::BitwiseOrOp::create(
      b, word,
      spirv::BitwiseAndOp::create(b, address, constant(kChunkBytes - 1)));
}

Value ShaderBuilder::translate(kernel::DotAddOp op) {
  Value lhs = get(op.getLhs()), rhs = get(op.getRhs()), sum = get(op.getSum());
  if (target.has(Feature::IntegerDotProduct)) {
    capabilities.insert(spirv::Capability::DotProduct);
    capabilities.insert(spirv::Capability::DotProductInput4x8BitPacked);
    auto bytes = b.getAttr<spirv::PackedVectorFormatAttr>(
        spirv::PackedVectorFormat::PackedVectorFormat4x8Bit);
    return spirv::IAddOp::create(
        b, sum, spirv::SDotOp::create(b, sum.getType(), lhs, rhs, bytes));
  }
  SmallVector<Value> left = splitWord(lhs, b.getI8Type(), 4),
                     right = splitWord(rhs, b.getI8Type(), 4);
  for (auto [x, y] : llvm::zip(left, right))
    sum = spirv::IAddOp::create(b, sum, spirv::IMulOp::create(b, x, y));
  return sum;
}

Value ShaderBuilder::translate(kernel::HalvesAddOp op) {
  capabilities.insert(spirv::Capability::Float16);
  Type pair = VectorType::get(2, b.getF16Type());
  auto halves = llvm::map_to_vector(op.getOperands(), [&](Value word) -> Value {
    return b.createOrFold<spirv::BitcastOp>(pair, get(word));
  });
  return spirv::BitcastOp::create(b, b.getI32Type(),
                                  spirv::GLFmaOp::create(b, pair, halves));
}

Value ShaderBuilder::translate(kernel::ToWordsOp op) {
  Type element = op.getElement();
  auto scalars = llvm::map_to_vector(op.getValues(),
                                     [&](Value scalar) { return get(scalar); });
  size_t perWord = 4 / getElementBytes(element);
  SmallVector<Value> parts;
  for (ArrayRef<Value> rest = scalars; !rest.empty();) {
    ArrayRef<Value> own = rest.take_front(std::max<size_t>(perWord, 1));
    rest = rest.drop_front(own.size());
    if (perWord != 0)
      parts.push_back(joinWord(own, element));
    else if (hasInt64)
      parts.push_back(spirv::BitcastOp::create(
          b, kernel::getWordsType(8, b.getContext()), own.front()));
    else
      parts.push_back(own.front());
  }
  return parts.size() == 1
             ? parts.front()
             : spirv::CompositeConstructOp::create(b, op.getType(), parts);
}

SmallVector<Value> ShaderBuilder::translate(kernel::FromWordsOp op) {
  Type element = op.getElement();
  Value words = get(op.getWords());
  auto getWord = [&](int32_t i) {
    return isa<VectorType>(words.getType()) ? extract(words, i) : words;
  };
  size_t count = op.getNumResults(), perWord = 4 / getElementBytes(element);
  if (element.isF32() && count > 1) {
    Value all = spirv::BitcastOp::create(
        b, VectorType::get(op.getNumResults(), element), words);
    return llvm::map_to_vector(llvm::seq<int32_t>(op.getNumResults()),
                               [&](int32_t i) { return extract(all, i); });
  }
  SmallVector<Value> scalars;
  for (int32_t i = 0; scalars.size() < count; ++i) {
    if (perWord != 0) {
      Value word = getWord(i);
      if (element.isF16() && target.has(Feature::Float16) &&
          op.getWords().getDefiningOp<kernel::ToWordsOp>())
        word = hide(word);
      scalars.append(splitWord(word, element, std::min(perWord, count)));
      continue;
    }
    Value low = getWord(2 * i), high = getWord(2 * i + 1);
    scalars.push_back(joinWords(low, high, element));
  }
  return scalars;
}

} // namespace mlir::pumice
