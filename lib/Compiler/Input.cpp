#include "pumice/Compiler/Input.h"

#include "pumice/Format/ForeignFile.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/Parser/Parser.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/SourceMgr.h"

namespace mlir::pumice {

static constexpr int kMaxNesting = 256;

namespace {

/// MLIR's parser and walkers recurse without a limit: once for each bracket,
/// each operator of an affine expression, and each level of an alias's value.
/// This finds the depth that they would reach, from the tokens alone.
class NestingScanner {
public:
  explicit NestingScanner(StringRef text) : rest(text) {}

  /// The first token that is too deep, if any.
  std::optional<StringRef> scan() {
    while (!(rest = rest.ltrim()).empty()) {
      StringRef token = nextToken();
      int depth = visit(token);
      if (depth > kMaxNesting)
        return token;
      if (defined)
        *defined = std::max(*defined, depth);
    }
    return std::nullopt;
  }

private:
  StringRef nextToken() {
    auto isWord = [](char c) {
      return llvm::isAlnum(c) || c == '_' || c == '$' || c == '.';
    };
    size_t length = 1;
    if (rest.starts_with("//")) {
      length = rest.find_first_of("\r\n");
    } else if (rest.starts_with("->")) {
      length = 2;
    } else if (rest.front() == '"') {
      while (length < rest.size() && rest[length] != '"')
        length += rest[length] == '\\' ? 2 : 1;
      ++length;
    } else if (StringRef("#!%^").contains(rest.front())) {
      length =
          rest.find_if_not([&](char c) { return isWord(c) || c == '-'; }, 1);
    } else if (llvm::isDigit(rest.front())) {
      length = rest.find_if_not(llvm::isDigit);
    } else if (isWord(rest.front())) {
      length = rest.find_if_not(isWord);
    }
    StringRef token = rest.take_front(length);
    rest = rest.drop_front(token.size());
    return token;
  }

  /// The depth at a token.
  int visit(StringRef token) {
    constexpr StringLiteral openers = "([{<", closers = ")]}>";
    char first = token.front();
    // In an integer set, `<=` and `>=` are not brackets.
    bool equalsFollows = rest.ltrim().starts_with("=");
    if ((first == '<' || first == '>') && equalsFollows && isInParentheses())
      return depth;

    if (size_t kind = openers.find(first); kind != StringRef::npos) {
      open.push_back({closers[kind], ++depth});
    } else if (!open.empty() && first == open.back().closer) {
      // Keep the depth that operators inside added: more may follow.
      open.pop_back();
      --depth;
    } else if (llvm::is_contained({"+", "-", "*", "floordiv", "ceildiv", "mod"},
                                  token)) {
      ++depth;
    } else if (StringRef(",:=%").contains(first)) {
      depth = open.empty() ? 0 : open.back().depth;
    } else if (first == '#' || first == '!') {
      if (!open.empty() || !equalsFollows)
        return depth + aliasDepths.lookup(token);
      defined = &aliasDepths[token];
    } else if (open.empty() && (token == "module" || token == "func.func")) {
      defined = nullptr;
    }
    return depth;
  }

  bool isInParentheses() const {
    return !open.empty() && open.back().closer == ')';
  }

  struct Bracket {
    char closer;
    /// The depth just inside the bracket.
    int depth;
  };

  StringRef rest;
  SmallVector<Bracket> open;
  int depth = 0;
  llvm::StringMap<int> aliasDepths;
  /// The depth of the alias whose value is being read.
  int *defined = nullptr;
};

} // namespace

OwningOpRef<ModuleOp> readModel(StringRef path, MLIRContext *context) {
  Location nowhere = UnknownLoc::get(context);
  auto file = llvm::MemoryBuffer::getFileOrSTDIN(path);
  if (!file) {
    emitError(nowhere, "cannot read ")
        << path << ": " << file.getError().message();
    return nullptr;
  }
  StringRef text = (*file)->getBuffer();
  text.consume_front("\xEF\xBB\xBF");
  if (std::string kind = ::pumice::explainForeignFile(text); !kind.empty()) {
    emitError(nowhere) << path << " is not MLIR text" << kind;
    return nullptr;
  }
  if (path.ends_with_insensitive(".onnx") || isBytecode({text, path})) {
    emitError(nowhere) << path << " is not MLIR text; for an ONNX model, use "
                       << "`pumice compile`";
    return nullptr;
  }

  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(
      llvm::MemoryBuffer::getMemBuffer(text, (*file)->getBufferIdentifier()),
      {});
  if (std::optional<StringRef> token = NestingScanner(text).scan()) {
    auto [line, column] =
        sources.getLineAndColumn(SMLoc::getFromPointer(token->begin()));
    emitError(FileLineColLoc::get(context, (*file)->getBufferIdentifier(), line,
                                  column),
              "nested too deeply: the limit is ")
        << kMaxNesting << " levels of brackets, operators and aliases";
    return nullptr;
  }
  return parseSourceFile<ModuleOp>(sources, context);
}

} // namespace mlir::pumice
