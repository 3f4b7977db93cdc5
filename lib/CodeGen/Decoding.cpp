// The weights of an encoded matrix, at one index. Every product of a block
// format's terms is exact in f32, so only their sums need `exactly`.

#include "pumice/CodeGen/Decoding.h"

#include <numeric>

namespace mlir::pumice {

Vector joinBytes(KernelBuilder &b, const Vector &bytes, int64_t count) {
  KernelBuilder::Values all = bytes.expand(count), words;
  all.resize(llvm::alignTo(count, 4), bytes.constant(0)[0]);
  int64_t run = std::gcd(std::ssize(all), kChunkBytes);
  for (int64_t first = 0; first < std::ssize(all); first += run)
    llvm::append_range(
        words,
        b.fromWords(b.toWords(ArrayRef(all).slice(first, run), b.getI8Type()),
                    b.getI32Type(), run / 4)
            .getScalars());
  return {b, words};
}

static Vector mask(const Vector &word, int64_t bits) {
  return word & ((1 << bits) - 1);
}

/// A code in the mantissa of 2^23 reads as 2^23 + code, with no conversion.
constexpr double kCodeBias = 0x1p23;

static Vector toBiased(const Vector &code) {
  return convert<arith::BitcastOp>(code | 0x4B000000,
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
  Vector bit = code & (half * stride);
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
  Vector chosen = bisect(entries, code, 4) >> (mask(code, 2) << 3);
  return subtractZero(mask(chosen, 8), 128);
}

static WeightTerms readTerms(ElementEmitter &emitter, DequantizeOp op,
                             ArrayRef<Index> index) {
  auto bits = static_cast<int64_t>(op.getBits());
  const Index &n = index[0], &k = index[1];
  Indices group = {k / op.getGroupSizeAttr().getInt(), n};
  Vector shifts = emitter.builder.emitVector(k % (8 / bits) * bits);
  Vector bytes = emitter.valueAt(op.getWeights(), {n, k / (8 / bits)});
  Vector code = mask(bytes >> shifts, bits);

  Vector level;
  if (std::optional<ArrayRef<float>> levels = op.getLevels())
    level = lookUp(*levels, code);
  else if (!op.getZeroPoints())
    level = subtractZero(code, 1 << (bits - 1));
  else if (Vector zero = emitter.valueAt(op.getZeroPoints(), group);
           zero.getType().isFloat())
    level = exactly(subtractZero(code, 0) - zero);
  else
    level = exactly(toBiased(code) - toBiased(mask(zero, 8)));
  return {level, emitter.valueAt(op.getScales(), group)};
}

Vector DequantizeOp::emitAt(ElementEmitter &emitter, ArrayRef<Index> index) {
  WeightTerms terms = readTerms(emitter, *this, index);
  return exactly(terms.level * terms.scale);
}

/// Whether each four components are the same bits of neighbouring bytes.
static bool comesInFours(const BlockFormat::Bits &bits) {
  unsigned width = bits.byte.getWidth();
  return width % 4 == 0 && llvm::all_of(llvm::seq(width), [&](unsigned i) {
           unsigned first = i / 4 * 4;
           return bits.byte.atComponent(i) ==
                      bits.byte.atComponent(first) + i % 4 &&
                  bits.shift.atComponent(i) == bits.shift.atComponent(first);
         });
}

namespace {
/// Reads the fields of the block that holds the weight at `index`.
class BlockReader {
public:
  BlockReader(ElementEmitter &emitter, DecodeOp op, ArrayRef<Index> index)
      : format(op.getEncoding().getFormat()),
        fields(format.locate(index.back() % format.elements)), emitter(emitter),
        planes(op.getPlanes()), block(index) {
    block.back() = index.back() / format.elements;
  }

  /// The bits as they are stored. `inWords` gives a word for each four numbers.
  Vector readBits(const BlockFormat::Integer &integer, bool inWords) {
    Vector number = read(integer.parts.front(), inWords);
    for (const BlockFormat::Bits &part : llvm::drop_begin(integer.parts))
      number = number | (read(part, inWords) << integer.parts.front().count);
    return number;
  }

  /// Before its zero is subtracted. If it can, it works on four bytes at once.
  Vector readUnsigned(const BlockFormat::Integer &integer) {
    bool inWords = llvm::all_of(integer.parts, comesInFours);
    Vector number = readBits(integer, inWords);
    if (integer.isSigned)
      number = number ^ repeat(1U << (integer.countBits() - 1), inWords);
    if (!inWords)
      return number;
    KernelBuilder::Values bytes;
    for (unsigned i = 0; i < 4 * number.size(); ++i)
      bytes.push_back(mask(number.at(i / 4) >> (i % 4 * 8), 8)[0]);
    return {emitter.builder, bytes};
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

  const BlockFormat &format;
  BlockFormat::Terms fields;

private:
  Vector repeat(uint32_t byte, bool inWords) {
    return emitter.builder.emitVector(byte * (inWords ? 0x01010101 : 1));
  }

  Vector read(const BlockFormat::Bits &bits, bool inWords = false) {
    if (inWords && !comesInFours(bits))
      return joinBytes(emitter.builder, read(bits), bits.byte.getWidth());
    Indices index = block;
    index.push_back(bits.byte);
    ValueRange rest = planes;
    auto getSize = [&] {
      return *getStaticSize(getShape(rest.front()).back());
    };
    for (; index.back().getBounds().min >= getSize(); rest = rest.drop_front())
      index.back() = index.back() - getSize();
    Vector bytes = emitter.valueAt(rest.front(), index);
    Vector shifts = emitter.builder.emitVector(bits.shift);
    if (inWords) {
      bytes = joinBytes(emitter.builder, bytes, bits.byte.getWidth());
      shifts = {emitter.builder,
                llvm::map_to_vector(llvm::seq(bytes.size()),
                                    [&](unsigned i) { return shifts[4 * i]; })};
    }
    return (bytes >> shifts) & repeat((1U << bits.count) - 1, inWords);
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
    Vector normal = (power - 1) << 23;
    Vector subnormal = power.constant(1 << 21) << mask(power, 1);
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

WeightTerms readTerms(ElementEmitter &emitter, EncodedOpInterface op,
                      ArrayRef<Index> index) {
  if (auto groups = dyn_cast<DequantizeOp>(*op))
    return readTerms(emitter, groups, index);
  BlockReader reader(emitter, cast<DecodeOp>(*op), index);
  const auto &[code, scale, offset] = reader.fields;
  ArrayRef<float> levels = reader.format.levels;
  return {levels.empty() ? reader.read(code)
                         : lookUp(levels, reader.readUnsigned(code)),
          reader.read(scale), offset ? reader.read(*offset) : Vector()};
}

static CodeWords readCodeWords(ElementEmitter &emitter, DequantizeOp op,
                               ArrayRef<Index> index) {
  KernelBuilder &b = emitter.builder;
  auto bits = static_cast<int64_t>(op.getBits());
  const Index &n = index[0], &k = index[1];
  int64_t count = k.getWidth() * bits / 8;
  Index bytes = k.atComponent(0) / (8 / bits) + b.space.getComponent(count);
  Vector stored =
      joinBytes(b, emitter.valueAt(op.getWeights(), {n, bytes}), count);
  KernelBuilder::Values words;
  for (unsigned i = 0; i < stored.size(); ++i) {
    if (bits == 8)
      words.push_back((stored.at(i) ^ static_cast<int32_t>(0x80808080))[0]);
    else
      words.append({(stored.at(i) & 0x0F0F0F0F)[0],
                    ((stored.at(i) >> 4) & 0x0F0F0F0F)[0]});
  }

  Indices group = {k / op.getGroupSizeAttr().getInt(), n};
  Vector scale = emitter.valueAt(op.getScales(), group);
  Vector zero = op.getZeroPoints() ? emitter.valueAt(op.getZeroPoints(), group)
                                   : scale.constant(1 << (bits - 1));
  if (!zero.getType().isFloat())
    zero = subtractZero(mask(zero, 8), 0);
  return {
      {b, words}, scale, (bits == 8 ? zero - 128 : zero) * scale, bits == 4};
}

CodeWords readCodeWords(ElementEmitter &emitter, EncodedOpInterface op,
                        ArrayRef<Index> index) {
  if (auto groups = dyn_cast<DequantizeOp>(*op))
    return readCodeWords(emitter, groups, index);
  BlockReader reader(emitter, cast<DecodeOp>(*op), index);
  const auto &[code, factor, offset] = reader.fields;
  Vector scale = reader.read(factor),
         zero = scale * (code.isSigned ? 0 : code.zero);
  return {reader.readBits(code, /*inWords=*/true), scale,
          offset ? zero + reader.read(*offset) : zero};
}

Vector DecodeOp::emitAt(ElementEmitter &emitter, ArrayRef<Index> index) {
  if (!getTerm()) {
    auto [level, scale, offset] = readTerms(emitter, *this, index);
    return offset.size() != 0 ? exactly(level * scale - offset) : level * scale;
  }
  Indices weight(index);
  if (getTerm() != Term::Codes)
    weight.back() = index.back() * getEncoding().getFormat().groupSize;
  BlockReader reader(emitter, *this, weight);
  const auto &[code, scale, offset] = reader.fields;
  return getTerm() == Term::Codes
             ? subtractZero(reader.readUnsigned(code), 0)
             : reader.read(getTerm() == Term::Scales ? scale : *offset);
}

} // namespace mlir::pumice
