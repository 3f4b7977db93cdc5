#include "pumice/Support/Safetensors.h"

#include "pumice/Format/ForeignFile.h"
#include "pumice/Support/JsonDepth.h"
#include "llvm/ADT/APFloat.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"

namespace mlir::pumice {

namespace json = llvm::json;
using ::pumice::ElementType;
using ::pumice::ErrorCode;
using ::pumice::Result;

static constexpr uint64_t kLengthBytes = sizeof(uint64_t);
/// The format's own limit.
static constexpr uint64_t kMaxHeaderBytes = 100'000'000;
static constexpr uint64_t kPieceBytes = 4 << 20;

template <typename... Parts>
static ::pumice::Failure invalid(const Parts &...parts) {
  return ::pumice::fail(ErrorCode::InvalidArgument, parts...);
}

static Result<std::unique_ptr<llvm::MemoryBuffer>>
readSlice(StringRef path, uint64_t offset, uint64_t bytes) {
  // Volatile makes LLVM read, not map: a mapped file that shrinks is fatal.
  auto buffer = llvm::MemoryBuffer::getFileSlice(path, bytes, offset,
                                                 /*IsVolatile=*/true);
  if (!buffer)
    return ::pumice::fail(ErrorCode::File, buffer.getError().message());
  return std::move(*buffer);
}

static Result<json::Object> parseHeader(StringRef text) {
  if (!isShallowJson(text))
    return invalid("its header is nested more than ", kMaxJsonDepth, " deep");
  llvm::Expected<json::Value> header = json::parse(text);
  if (!header)
    return invalid("its header is not JSON: ",
                   llvm::toString(header.takeError()));
  if (!header->getAsObject())
    return invalid("its header is not a JSON object");
  return std::move(*header->getAsObject());
}

Result<Safetensors> Safetensors::open(StringRef path) {
  uint64_t fileBytes = 0;
  if (std::error_code error = llvm::sys::fs::file_size(path, fileBytes))
    return ::pumice::fail(ErrorCode::File, error.message());
  if (fileBytes < kLengthBytes)
    return invalid("it is too short for a safetensors file");
  PUMICE_ASSIGN(auto length, readSlice(path, 0, kLengthBytes));
  uint64_t headerBytes =
      llvm::support::endian::read64le(length->getBufferStart());
  uint64_t limit = std::min(fileBytes - kLengthBytes, kMaxHeaderBytes);
  if (headerBytes > limit) {
    PUMICE_ASSIGN(auto start,
                  readSlice(path, 0, std::min(fileBytes, kPieceBytes)));
    std::string kind = ::pumice::explainForeignFile(start->getBuffer());
    if (!kind.empty() &&
        !start->getBuffer().drop_front(kLengthBytes).starts_with("{"))
      return invalid("it is not a safetensors file", kind);
    return invalid("it is truncated or not a safetensors file: its header "
                   "claims ",
                   headerBytes, " bytes, where at most ", limit, " fit");
  }

  Safetensors file;
  PUMICE_ASSIGN(auto text, readSlice(path, kLengthBytes, headerBytes));
  PUMICE_ASSIGN(file.header, parseHeader(text->getBuffer()));
  file.path = path;
  file.dataOffset = kLengthBytes + headerBytes;
  file.dataBytes = fileBytes - file.dataOffset;
  return file;
}

static Result<ElementType> parseDtype(StringRef dtype) {
  // Apart from their case, the format's names are ours.
  if (std::optional<ElementType> type =
          ::pumice::parseElementType(dtype.lower()))
    return *type;
  return invalid("the dtype ", dtype.str(), " is not supported");
}

Result<Safetensors::Tensor> Safetensors::lookup(StringRef name) const {
  const json::Value *entry = json::isUTF8(name) ? header.get(name) : nullptr;
  if (!entry)
    return invalid("the file has no such tensor");

  std::string dtype;
  std::vector<int64_t> shape;
  std::vector<uint64_t> range;
  json::Path::Root root("entry");
  json::ObjectMapper fields(*entry, root);
  if (!fields || !fields.map("dtype", dtype) || !fields.map("shape", shape) ||
      !fields.map("data_offsets", range))
    return invalid(llvm::toString(root.getError()));
  PUMICE_ASSIGN(ElementType type, parseDtype(dtype));
  if (range.size() != 2 || range[0] > range[1])
    return invalid("its data_offsets are not a beginning and an end");
  if (range[1] > dataBytes)
    return invalid("the file is truncated: the tensor ends at byte ", range[1],
                   " of ", dataBytes);

  uint64_t bytes = ::pumice::elementBytes(type);
  for (int64_t size : shape) {
    if (size < 0)
      return invalid("its shape has the negative size ", size);
    bytes = llvm::SaturatingMultiply<uint64_t>(bytes, size);
  }
  if (bytes != range[1] - range[0])
    return invalid("its shape and dtype take ", bytes,
                   " bytes, but its data_offsets span ", range[1] - range[0]);
  return Tensor{type, llvm::to_vector(shape), dataOffset + range[0], bytes};
}

Result<> Safetensors::read(const Tensor &tensor,
                           const ::pumice::WeightSink &sink) const {
  for (uint64_t done = 0; done < tensor.bytes; done += kPieceBytes) {
    uint64_t bytes = std::min(kPieceBytes, tensor.bytes - done);
    PUMICE_ASSIGN(
        auto piece,
        ::pumice::within(readSlice(path, tensor.offset + done, bytes), path));
    PUMICE_TRY(sink(std::as_bytes(std::span(piece->getBuffer()))));
  }
  return {};
}

Result<std::vector<float>> Safetensors::readFloats(StringRef name) const {
  using enum ::pumice::ElementType;
  PUMICE_ASSIGN(Tensor tensor, lookup(name));
  if (tensor.type != F32 && tensor.type != F16 && tensor.type != BF16)
    return ::pumice::fail(::pumice::ErrorCode::Unsupported,
                          "expected f32, f16 or bf16");
  const llvm::fltSemantics &narrow =
      tensor.type == F16 ? llvm::APFloat::IEEEhalf() : llvm::APFloat::BFloat();
  std::vector<float> elements;
  PUMICE_TRY(read(tensor, [&](::pumice::Bytes piece) -> Result<> {
    using namespace llvm::support::endian;
    for (size_t at = 0; at < piece.size(); at += tensor.type == F32 ? 4 : 2)
      elements.push_back(
          tensor.type == F32
              ? std::bit_cast<float>(read32le(&piece[at]))
              : llvm::APFloat(narrow, llvm::APInt(16, read16le(&piece[at])))
                    .convertToFloat());
    return {};
  }));
  return elements;
}

} // namespace mlir::pumice
