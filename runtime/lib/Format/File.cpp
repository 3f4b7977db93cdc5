#include "pumice/Format/File.h"

#include <cerrno>
#include <random>

#include <sys/mman.h>

using namespace pumice;
namespace fs = std::filesystem;

fs::path pumice::parsePath(std::string_view text) {
  return std::u8string(text.begin(), text.end());
}

std::string pumice::printPath(const fs::path &path) {
  std::u8string text = path.u8string();
  return {text.begin(), text.end()};
}

static Failure cannot(const char *verb, const fs::path &path,
                      std::error_code cause = {errno,
                                               std::generic_category()}) {
  return fail(ErrorCode::File, "cannot ", verb, " '", path.string(),
              "': ", cause.message());
}

Result<MappedFile> MappedFile::open(const fs::path &path) {
  std::error_code error;
  // Asking for the size first refuses folders, and pipes, which would block.
  size_t size = fs::file_size(path, error);
  if (error == std::errc::not_supported)
    return fail(ErrorCode::File, "cannot read '", path.string(),
                "': not a regular file");
  if (error)
    return cannot("read", path, error);

  MappedFile file;
  if (size == 0)
    return file;
  std::unique_ptr<std::FILE, int (*)(std::FILE *)> stream(
      std::fopen(path.c_str(), "rb"), std::fclose);
  if (!stream)
    return cannot("read", path);
  void *address =
      mmap(nullptr, size, PROT_READ, MAP_PRIVATE, fileno(stream.get()), 0);
  if (address == MAP_FAILED)
    return cannot("map", path);
  file.data = {static_cast<std::byte *>(address), Unmap{size}};
  return file;
}

void MappedFile::Unmap::operator()(std::byte *address) const {
  munmap(address, size);
}

Result<OutputFile> OutputFile::create(const fs::path &path) {
  std::error_code error;
  if (fs::exists(path, error) && !fs::is_regular_file(path, error)) {
    std::FILE *device = std::fopen(path.c_str(), "wb");
    if (!device)
      return cannot("write", path);
    return OutputFile(path, device, {});
  }

  // Replace what a link points to, not the link.
  fs::path target = fs::weakly_canonical(path, error);
  if (error)
    return cannot("write", path, error);
  fs::path temporary =
      target.parent_path() / concat(".pumice-", std::random_device()(), ".tmp");
  std::FILE *file = std::fopen(temporary.c_str(), "wbx");
  if (!file)
    return cannot("write", path);
  return OutputFile(target, file, {temporary});
}

Result<> OutputFile::write(Bytes bytes) {
  if (bytes.empty())
    return {};
  if (std::fwrite(bytes.data(), bytes.size(), 1, stream.get()) != 1 ||
      std::fflush(stream.get()) != 0)
    return cannot("write", path);
  return {};
}

Result<> OutputFile::seek(uint64_t offset) {
  if (fseeko(stream.get(), static_cast<off_t>(offset), SEEK_SET) != 0)
    return cannot("seek in", path);
  return {};
}

Result<> OutputFile::commit() {
  const fs::path &temporary = stream.get_deleter().temporary;
  std::error_code error;
  if (std::fclose(stream.release()) != 0)
    error = {errno, std::generic_category()};
  else if (!temporary.empty())
    fs::rename(temporary, path, error);
  if (!error)
    return {};
  std::error_code ignored;
  fs::remove(temporary, ignored);
  return cannot("write", path, error);
}

void OutputFile::Discard::operator()(std::FILE *file) const {
  std::fclose(file);
  std::error_code ignored;
  fs::remove(temporary, ignored);
}
