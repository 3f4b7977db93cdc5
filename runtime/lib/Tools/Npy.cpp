#include "pumice/Tools/Npy.h"

#include "pumice/Format/ForeignFile.h"

#include <algorithm>
#include <charconv>
#include <cstring>

using namespace pumice;

static constexpr std::string_view magic = "\x93NUMPY";
static constexpr size_t maxRank = 64;

/// NumPy's type codes without their byte order, in the order of ElementType.
static constexpr std::string_view dtypes[] = {"f4", "f2", "V2", "f8", "b1",
                                              "i1", "i2", "i4", "i8", "u1",
                                              "u2", "u4", "u8"};
static_assert(std::size(dtypes) == static_cast<size_t>(ElementType::MAX) + 1);

namespace {

struct Header {
  std::optional<std::string_view> dtype;
  std::optional<bool> fortranOrder;
  std::optional<std::vector<int64_t>> shape;
};

/// Reads the Python dictionary that describes an array.
class HeaderParser {
public:
  explicit HeaderParser(std::string_view text) : rest(text) {}

  std::optional<Header> parse() {
    Header header;
    if (!take("{") || !parseList("}", [&] { return parseItem(header); }))
      return std::nullopt;
    skipSpaces();
    if (!rest.empty())
      return std::nullopt;
    return header;
  }

private:
  void skipSpaces() {
    rest.remove_prefix(
        std::min(rest.find_first_not_of(" \t\r\n"), rest.size()));
  }

  bool take(std::string_view token) {
    skipSpaces();
    if (!rest.starts_with(token))
      return false;
    rest.remove_prefix(token.size());
    return true;
  }

  template <typename Item>
  bool parseList(std::string_view close, Item item) {
    while (!take(close)) {
      if (!item())
        return false;
      if (!take(","))
        return take(close);
    }
    return true;
  }

  std::optional<std::string_view> parseString() {
    for (std::string_view quote : {"'", "\""}) {
      if (!take(quote))
        continue;
      std::string_view text = rest.substr(0, rest.find(quote));
      rest.remove_prefix(text.size());
      return take(quote) ? std::optional(text) : std::nullopt;
    }
    return std::nullopt;
  }

  bool parseSize(std::vector<int64_t> &shape) {
    skipSpaces();
    auto [end, error] = std::from_chars(rest.data(), rest.data() + rest.size(),
                                        shape.emplace_back());
    rest.remove_prefix(end - rest.data());
    take("L"); // Python 2 wrote this after long integers.
    return error == std::errc() && shape.size() <= maxRank;
  }

  bool parseItem(Header &header) {
    std::optional<std::string_view> key = parseString();
    if (!take(":"))
      return false;
    if (key == "descr")
      return (header.dtype = parseString()).has_value();
    if (key == "fortran_order")
      return header.fortranOrder.emplace(take("True")) || take("False");
    std::vector<int64_t> &shape = header.shape.emplace();
    return key == "shape" && take("(") &&
           parseList(")", [&] { return parseSize(shape); });
  }

  std::string_view rest;
};

} // namespace

template <typename... Parts>
static Failure invalid(const Parts &...parts) {
  return fail(ErrorCode::InvalidArgument, parts...);
}

/// Removes the header from the front of `file`, and gives its text.
static Result<std::string_view> takeHeader(Bytes &file) {
  std::string_view text(reinterpret_cast<const char *>(file.data()),
                        file.size());
  if (!text.starts_with(magic))
    return invalid("not a .npy file", explainForeignFile(text));
  constexpr size_t lengthOffset = magic.size() + 2;
  if (text.size() < lengthOffset + sizeof(uint32_t))
    return invalid("the file is truncated in its header");
  int version = static_cast<uint8_t>(text[magic.size()]);
  if (version < 1 || version > 3)
    return invalid("expected .npy version 1, 2 or 3, found ", version);

  size_t lengthBytes = version == 1 ? 2 : 4;
  uint32_t length = 0;
  std::memcpy(&length, text.data() + lengthOffset, lengthBytes);
  text.remove_prefix(lengthOffset + lengthBytes);
  if (text.size() < length)
    return invalid("the file is truncated in its header");
  file = file.last(text.size() - length);
  return text.substr(0, length);
}

static Result<ElementType> parseDtype(std::string_view dtype) {
  std::string_view code = dtype;
  if (code.find_first_of("<>|=") == 0)
    code.remove_prefix(1);
  const auto *found = std::ranges::find(dtypes, code);
  if (found == std::end(dtypes))
    return invalid("the dtype '", dtype, "' is not supported");
  return static_cast<ElementType>(found - dtypes);
}

/// In Fortran order the first axis varies fastest.
static void copyFromFortranOrder(Bytes from, HostTensor &tensor) {
  size_t width = elementBytes(tensor.type), rank = tensor.shape.size();
  std::vector<size_t> strides(rank, width);
  for (size_t axis = 1; axis < rank; ++axis)
    strides[axis] = strides[axis - 1] * tensor.shape[axis - 1];
  std::vector<int64_t> position(rank);
  for (size_t to = 0, source = 0; to < tensor.data.size(); to += width) {
    std::memcpy(&tensor.data[to], &from[source], width);
    for (size_t axis = rank; axis-- > 0;) {
      source += strides[axis];
      if (++position[axis] < tensor.shape[axis])
        break;
      source -= strides[axis] * position[axis];
      position[axis] = 0;
    }
  }
}

Result<HostTensor> pumice::parseNpy(Bytes file) {
  PUMICE_ASSIGN(std::string_view text, takeHeader(file));
  std::optional<Header> header = HeaderParser(text).parse();
  if (!header || !header->dtype || !header->fortranOrder || !header->shape)
    return invalid("the header does not describe a plain array");
  PUMICE_ASSIGN(ElementType type, parseDtype(*header->dtype));
  PUMICE_ASSIGN(uint64_t bytes, countBytes(type, *header->shape));
  if (file.size() != bytes)
    return invalid("the file is ",
                   file.size() < bytes ? "truncated" : "too long", ": ",
                   printType(type, *header->shape), " takes ", bytes,
                   " bytes, and it has ", file.size());

  HostTensor tensor = HostTensor::copyOf({type, *header->shape, file});
  if (*header->fortranOrder)
    copyFromFortranOrder(file, tensor);
  if (header->dtype->starts_with('>'))
    for (size_t i = 0, width = elementBytes(type); i < bytes; i += width)
      std::ranges::reverse(std::span(tensor.data).subspan(i, width));
  return tensor;
}

Result<HostTensor> pumice::readNpy(const std::filesystem::path &path) {
  PUMICE_ASSIGN(MappedFile file, MappedFile::open(path));
  return within(parseNpy(file.bytes()), path.string());
}

std::string pumice::npyHeader(const TensorView &tensor) {
  std::string text =
      concat("{'descr': '", elementBytes(tensor.type) == 1 ? '|' : '<',
             dtypes[static_cast<size_t>(tensor.type)],
             "', 'fortran_order': False, 'shape': (");
  for (int64_t size : tensor.shape)
    text += std::to_string(size) + ',';
  text += ")}";
  // The data starts on a multiple of 64 bytes.
  constexpr size_t prefixBytes = magic.size() + 4;
  text.append(63 - (prefixBytes + text.size()) % 64, ' ') += '\n';
  return concat(magic, '\1', '\0', static_cast<char>(text.size()),
                static_cast<char>(text.size() >> 8), text);
}
