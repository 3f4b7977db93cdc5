#include "pumice/Format/File.h"

#include <cerrno>
#include <random>

#ifdef _WIN32
#include <io.h>
#include <windows.h>
#else
#include <sys/mman.h>
#endif

using namespace pumice;
namespace fs = std::filesystem;

namespace {
enum class Access : uint8_t { Read, Overwrite, CreateNew };
} // namespace

// Each of these leaves the cause of a failure in errno.
#ifdef _WIN32

static std::FILE *openStream(const fs::path &path, Access access) {
  // msvcrt has no exclusive mode; a new file's name is random anyway.
  return _wfopen(path.c_str(), access == Access::Read ? L"rb" : L"wb");
}

static bool seekTo(std::FILE *stream, uint64_t offset) {
  return _fseeki64(stream, offset, SEEK_SET) == 0;
}

static void *mapStream(std::FILE *stream, size_t size) {
  auto file = reinterpret_cast<HANDLE>(_get_osfhandle(_fileno(stream)));
  errno = EIO;
  HANDLE mapping =
      CreateFileMappingW(file, nullptr, PAGE_READONLY, 0, 0, nullptr);
  if (!mapping)
    return nullptr;
  void *address = MapViewOfFile(mapping, FILE_MAP_READ, 0, 0, size);
  CloseHandle(mapping);
  return address;
}

void MappedFile::Unmap::operator()(std::byte *address) const {
  UnmapViewOfFile(address);
}

#else

static std::FILE *openStream(const fs::path &path, Access access) {
  constexpr const char *modes[] = {"rb", "wb", "wbx"};
  return std::fopen(path.c_str(), modes[static_cast<size_t>(access)]);
}

static bool seekTo(std::FILE *stream, uint64_t offset) {
  return fseeko(stream, static_cast<off_t>(offset), SEEK_SET) == 0;
}

static void *mapStream(std::FILE *stream, size_t size) {
  void *address =
      mmap(nullptr, size, PROT_READ, MAP_PRIVATE, fileno(stream), 0);
  return address == MAP_FAILED ? nullptr : address;
}

void MappedFile::Unmap::operator()(std::byte *address) const {
  munmap(address, size);
}

#endif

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
  return fail(ErrorCode::File, "cannot ", verb, " '", printPath(path),
              "': ", cause.message());
}

Result<MappedFile> MappedFile::open(const fs::path &path) {
  std::error_code error;
  // Asking for the size first refuses folders, and pipes, which would block.
  size_t size = fs::file_size(path, error);
  if (error == std::errc::not_supported)
    return fail(ErrorCode::File, "cannot read '", printPath(path),
                "': not a regular file");
  if (error)
    return cannot("read", path, error);

  MappedFile file;
  if (size == 0)
    return file;
  std::unique_ptr<std::FILE, int (*)(std::FILE *)> stream(
      openStream(path, Access::Read), std::fclose);
  if (!stream)
    return cannot("read", path);
  void *address = mapStream(stream.get(), size);
  if (!address)
    return cannot("map", path);
  file.data = {static_cast<std::byte *>(address), Unmap{size}};
  return file;
}

Result<OutputFile> OutputFile::create(const fs::path &path) {
  std::error_code error;
  if (fs::exists(path, error) && !fs::is_regular_file(path, error)) {
    std::FILE *device = openStream(path, Access::Overwrite);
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
  std::FILE *file = openStream(temporary, Access::CreateNew);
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
  if (!seekTo(stream.get(), offset))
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
