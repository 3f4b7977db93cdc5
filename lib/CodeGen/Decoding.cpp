// The weights of an encoded matrix, at one index. Every product of a block
// format's terms is exact in f32, so only their sums need `exactly`.

#include "pumice/CodeGen/ElementEmitter.h"

namespace mlir::pumice {

static Vector mask(const Vector &word, int64_t bits) {
  return apply<arith::AndIOp>(word, word.constant((1 << bits) - 1));
}

static Vector shiftUp(const Vector &word, int64_t bits) {
  return apply<arith::ShLIOp>(word, word.constant(static_cast<double>(bits)));
}

/// A code in the mantissa of 2^23 reads as 2^23 + code, with no conversion.
constexpr double kCodeBias = 0x1p23;

static Vector toBiased(const Vector &code) {
  return convert<arith::BitcastOp>(
      apply<arith::OrIOp>(code, code.constant(0x4B000000)),
      code.getBuilder().getF32Type());
}

static Vector subtractZero(const Vector &code, int64_t zero) {
  return exactly(-(kCodeBias + static_cast<double>(zero)) + toBiased(code));
}

/// The entry that `code` chooses, by bisection, if each serves `stride` codes.
static Vector bisect(ArrayRef<Vector> entries, const Vector &code,
                     size_t stride) {
  if (entries.size() == 1)
    return entries.front();
  size_t half = entries.size() / 2;
  Vector bit = apply<arith::AndIOp>(
      code, code.constant(static_cast<double>(half * stride)));
  Vector low = bisect(entries.take_front(half), code, stride),
         high = bisect(entries.drop_front(half), code, stride);
  return select(compare(arith::CmpIPredicate::eq, bit, bit.constant(0)), low,
                high);
}

/// The level that the low bits of `code` choose.
static Vector lookUp(ArrayRef<float> levels, const Vector &code) {
  ImplicitLocOpBuilder &builder = code.getBuilder();
  SmallVector<Vector> entries;
  if (!llvm::all_of(levels, [](float level) {
        return level == std::trunc(level) && std::abs(level) < 128;
      })) {
    for (float level : levels)
      entries.push_back(getConstant(builder, builder.getF32Type(), level));
    return bisect(entries, code, 1);
  }
  // Four small integers fit in a word, where a shift chooses among them.
  for (; !levels.empty(); levels = levels.drop_front(4)) {
    uint32_t word = 0;
    for (float level : llvm::reverse(levels.take_front(4)))
      word = word << 8 | static_cast<uint32_t>(level + 128);
    entries.push_back(code.constant(static_cast<int32_t>(word)));
  }
  Vector chosen = apply<arith::ShRUIOp>(bisect(entries, code, 4),
                                        shiftUp(mask(code, 2), 3));
  return subtractZero(mask(chosen, 8), 128);
}

Vector DequantizeOp::emitAt(ElementEmitter &emitter, ArrayRef<Index> index) {
  auto bits = static_cast<int64_t>(getBits());
  const Index &n = index[0], &k = index[1];
  Indices group = {k / getGroupSizeAttr().getInt(), n};
  Vector shifts = emitter.builder.emitVector(k % (8 / bits) * bits);
  Vector bytes = emitter.valueAt(getWeights(), {n, k / (8 / bits)});
  Vector code = mask(apply<arith::ShRUIOp>(bytes, shifts), bits);

  Vector centred;
  if (std::optional<ArrayRef<float>> levels = getLevels())
    centred = lookUp(*levels, code);
  else if (!getZeroPoints())
    centred = subtractZero(code, 1 << (bits - 1));
  else if (Vector zero = emitter.valueAt(getZeroPoints(), group);
           zero.getType().isFloat())
    centred = exactly(subtractZero(code, 0) - zero);
  else
    centred = exactly(toBiased(code) - toBiased(mask(zero, 8)));
  return exactly(centred * emitter.valueAt(getScales(), group));
}

namespace {
/// Reads the fields of one block.
class BlockReader {
public:
  BlockReader(ElementEmitter &emitter, ValueRange planes, Indices block)
      : emitter(emitter), planes(planes), block(std::move(block)) {}

  /// As it is stored, before its zero is subtracted.
  Vector readUnsigned(const BlockFormat::Integer &integer) {
    Vector number = read(integer.parts.front());
    for (const BlockFormat::Bits &part : llvm::drop_begin(integer.parts))
      number = apply<arith::OrIOp>(
          number, shiftUp(read(part), integer.parts.front().count));
    return integer.isSigned
               ? apply<arith::XOrIOp>(
                     number, number.constant(1 << (integer.countBits() - 1)))
               : number;
  }

  Vector read(const BlockFormat::Integer &integer) {
    return subtractZero(readUnsigned(integer), integer.zero);
  }

  Vector read(const BlockFormat::Factor &factor) {
    Vector shared = factor.kind == BlockFormat::Factor::PowerOfTwo
                        ? readPowerOfTwo(factor.byte)
                        : readHalf(factor.byte);
    if (factor.kind == BlockFormat::Factor::NegatedHalf)
      shared = -shared;
    return factor.multiplier ? shared * read(*factor.multiplier) : shared;
  }

private:
  Vector read(const BlockFormat::Bits &bits) {
    Indices index = block;
    index.push_back(bits.byte);
    ValueRange rest = planes;
    auto getSize = [&] {
      return *getStaticSize(getShape(rest.front()).back());
    };
    for (; index.back().getBounds().min >= getSize(); rest = rest.drop_front())
      index.back() = index.back() - getSize();
    Vector bytes = emitter.valueAt(rest.front(), index);
    if (bits.shift != 0)
      bytes =
          apply<arith::ShRUIOp>(bytes, emitter.builder.emitVector(bits.shift));
    return mask(bytes, bits.count);
  }

  Vector readHalf(int64_t byte) {
    KernelBuilder &b = emitter.builder;
    return Vector::zip(readUnsigned({{{byte, 0, 8}, {byte + 1, 0, 8}}}),
                       [&](ValueRange word) {
                         return b.fromWords(word.front(), b.getF16Type(), 1)[0];
                       });
  }

  /// 2^(byte - 128). The two least are subnormal.
  Vector readPowerOfTwo(int64_t byte) {
    Vector power = read(BlockFormat::Bits{byte, 0, 8});
    Vector normal = shiftUp(apply<arith::SubIOp>(power, power.constant(1)), 23),
           subnormal =
               apply<arith::ShLIOp>(power.constant(1 << 21), mask(power, 1));
    return convert<arith::BitcastOp>(
        select(compare(arith::CmpIPredicate::ult, power, power.constant(2)),
               subnormal, normal),
        emitter.builder.getF32Type());
  }

  ElementEmitter &emitter;
  ValueRange planes;
  Indices block;
};
} // namespace

Vector DecodeOp::emitAt(ElementEmitter &emitter, ArrayRef<Index> index) {
  const BlockFormat &format = getEncoding().getFormat();
  std::optional<Term> term = getTerm();
  Index k = index.back() * (term && term != Term::Codes ? format.groupSize : 1);
  Indices block(index);
  block.back() = k / format.elements;
  BlockReader reader(emitter, getPlanes(), block);
  auto [code, scale, offset] = format.locate(k % format.elements);
  if (term == Term::Codes)
    return subtractZero(reader.readUnsigned(code), 0);
  if (term)
    return reader.read(term == Term::Scales ? scale : *offset);

  Vector level = format.levels.empty()
                     ? reader.read(code)
                     : lookUp(format.levels, reader.readUnsigned(code));
  Vector scaled = level * reader.read(scale);
  return offset ? exactly(scaled - reader.read(*offset)) : scaled;
}

} // namespace mlir::pumice
