#include "pumice/Tools/Literal.h"

#include "Element.h"

#include <cerrno>
#include <charconv>
#include <cstdlib>

using namespace pumice;

template <typename T>
static std::optional<T> parseNumber(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-"))
    text.remove_prefix(1);
  T value{};
  const char *begin = text.data(), *end = begin + text.size();
  auto [stop, error] = std::from_chars(begin, end, value);
  if (error != std::errc() || stop != end)
    return std::nullopt;
  return value;
}

/// libc++ has no from_chars for floats before version 20.
static std::optional<double> parseFloat(const std::string &text) {
  char *stop = nullptr;
  errno = 0;
  double value = std::strtod(text.c_str(), &stop);
  bool isOutOfRange = errno == ERANGE && (value == 0 || std::isinf(value));
  if (isOutOfRange || stop != text.c_str() + text.size() ||
      text.find_first_of("xX") != text.npos)
    return std::nullopt;
  return value;
}

template <typename T>
static std::optional<T> parseElement(std::string_view text, ElementType type) {
  if constexpr (std::is_integral_v<T>) {
    if (type != ElementType::Bool)
      return parseNumber<T>(text);
    if (text == "true" || text == "1")
      return 1;
    if (text == "false" || text == "0")
      return 0;
    return std::nullopt;
  } else {
    std::optional<double> wide = parseFloat(std::string(text));
    if (!wide || std::isinf(static_cast<double>(T(*wide))) != std::isinf(*wide))
      return std::nullopt;
    return T(*wide);
  }
}

static std::vector<std::string_view> splitValues(std::string_view text) {
  constexpr std::string_view separators = " \t\r\n,[]";
  std::vector<std::string_view> words;
  size_t start = text.find_first_not_of(separators);
  while (start != text.npos) {
    size_t end = text.find_first_of(separators, start);
    words.push_back(text.substr(start, end - start));
    start = text.find_first_not_of(separators, end);
  }
  return words;
}

/// Reads "2x2xf32", giving a tensor without data.
static Result<HostTensor> parseType(std::string_view text) {
  HostTensor tensor;
  for (size_t x = text.find('x'); x != text.npos; x = text.find('x')) {
    std::optional<int64_t> size = parseNumber<int64_t>(text.substr(0, x));
    if (!size || *size < 0)
      return fail(ErrorCode::InvalidArgument, "'", text.substr(0, x),
                  "' is not a size");
    tensor.shape.push_back(*size);
    text.remove_prefix(x + 1);
  }
  std::optional<ElementType> type = parseElementType(text);
  if (!type)
    return fail(ErrorCode::InvalidArgument, "'", text,
                "' is not an element type such as f32, i64 or bool");
  tensor.type = *type;
  return tensor;
}

Result<HostTensor> pumice::parseLiteral(std::string_view text) {
  size_t equals = text.find('=');
  if (equals == text.npos)
    return fail(ErrorCode::InvalidArgument,
                "expected @file.npy or a literal such as '2x2xf32=1 2 3 4', "
                "found '",
                text, "'");
  PUMICE_ASSIGN(HostTensor tensor, parseType(text.substr(0, equals)));
  PUMICE_ASSIGN(uint64_t bytes, countBytes(tensor.type, tensor.shape));
  size_t count = bytes / elementBytes(tensor.type);
  std::vector<std::string_view> words = splitValues(text.substr(equals + 1));
  if (words.size() != count && words.size() != 1)
    return fail(ErrorCode::InvalidArgument, text.substr(0, equals), " takes ",
                count, " values, not ", words.size());

  PUMICE_TRY(visitType(tensor.type, [&]<typename T>(T) -> Result<> {
    std::vector<T> values;
    for (std::string_view word : words) {
      std::optional<T> value = parseElement<T>(word, tensor.type);
      if (!value)
        return fail(ErrorCode::InvalidArgument, "'", word,
                    "' is not a value of type ", elementTypeName(tensor.type));
      values.push_back(*value);
    }
    tensor.data.resize(bytes);
    for (size_t i = 0; i < count; ++i)
      storeElement(tensor.data, i, values[values.size() == 1 ? 0 : i]);
    return {};
  }));
  return tensor;
}

std::string pumice::printElement(const TensorView &tensor, size_t index) {
  return visitType(tensor.type, [&]<typename T>(T) {
    T value = loadElement<T>(tensor.data, index);
    char text[32];
    char *end = nullptr;
    if constexpr (std::is_integral_v<T> || sizeof(T) > 2)
      end = std::to_chars(text, std::end(text), value).ptr;
    else
      end = std::to_chars(text, std::end(text), static_cast<double>(value),
                          std::chars_format::general, 5)
                .ptr;
    std::string_view printed(text, end);
    return std::string(printed == "-nan" ? "nan" : printed);
  });
}

std::string pumice::printLiteral(const TensorView &tensor, size_t limit) {
  std::string text = printType(tensor.type, tensor.shape) + '=';
  size_t count = tensor.elementCount();
  for (size_t i = 0; i < std::min(count, limit); ++i)
    text += (i ? " " : "") + printElement(tensor, i);
  if (count > limit)
    text += concat(" ... (", count - limit, " more)");
  return text;
}
