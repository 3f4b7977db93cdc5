#ifndef PUMICE_FORMAT_FILE_H
#define PUMICE_FORMAT_FILE_H

#include "pumice/Format/Result.h"

#include <cstddef>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <span>

namespace pumice {

using Bytes = std::span<const std::byte>;

template <typename T>
Bytes bytesOfValue(const T &value) {
  return std::as_bytes(std::span(&value, 1));
}

// Text is UTF-8 on every system, which std::filesystem does not assume.
std::filesystem::path parsePath(std::string_view text);
std::string printPath(const std::filesystem::path &path);

/// Whether `name` can only mean a file in the folder that it is looked for in.
inline bool isPlainFileName(std::string_view name) {
  constexpr std::string_view separators("/\\:\0", 4);
  return !name.empty() && name != "." && name != ".." &&
         name.find_first_of(separators) == std::string_view::npos;
}

/// A whole file, mapped read-only for as long as this object lives.
class MappedFile {
public:
  static Result<MappedFile> open(const std::filesystem::path &path);

  Bytes bytes() const { return {data.get(), data.get_deleter().size}; }
  /// Whether the file has been cut short in place, as copying over it does.
  /// Touching the bytes that it lost would end the process.
  bool hasShrunk() const;
  const std::filesystem::path &path() const { return origin; }

private:
  struct Unmap {
    size_t size;
    void operator()(std::byte *address) const;
  };
  std::unique_ptr<std::byte, Unmap> data{nullptr, Unmap{0}};
  std::filesystem::path origin;
  uint64_t inode = 0;
};

/// A file that replaces its path on commit(), and otherwise leaves no trace.
/// It takes the permissions of the file that it replaces.
/// A path that names a device or a pipe is written directly.
class OutputFile {
public:
  static Result<OutputFile> create(const std::filesystem::path &path);

  /// Both report a full disk at once, so that commit() has only to rename.
  Result<> write(Bytes bytes);
  Result<> seek(uint64_t offset);
  Result<> commit();
  /// Removes every unfinished file and lets no more begin, as the process is
  /// about to end.
  static void abandonAll();

private:
  struct Discard {
    std::filesystem::path temporary;
    void operator()(std::FILE *file) const;
  };
  OutputFile(std::filesystem::path path, std::FILE *file, Discard discard)
      : path(std::move(path)), stream(file, std::move(discard)) {}

  std::filesystem::path path;
  std::unique_ptr<std::FILE, Discard> stream;
};

} // namespace pumice

#endif // PUMICE_FORMAT_FILE_H
