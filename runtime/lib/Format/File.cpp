#include "pumice/Format/File.h"

#include <cerrno>
#include <mutex>
#include <random>
#include <set>

#ifdef _WIN32
#include <io.h>
#include <windows.h>
#else
#include <sys/mman.h>
#include <sys/stat.h>
#endif

using namespace pumice;
namespace fs = std::filesystem;

namespace {
enum class Access : uint8_t { Read, Overwrite, CreateNew };

/// The temporary files that exist.
struct Drafts {
  std::mutex mutex;
  std::set<fs::path> paths;
};
} // namespace

/// Never destroyed, as a signal may come while the process exits.
static Drafts &drafts() {
  static auto *all = new Drafts;
  return *all;
}

static void forgetDraft(const fs::path &path, bool remove) {
  std::lock_guard lock(drafts().mutex);
  std::error_code ignored;
  if (drafts().paths.erase(path) && remove)
    fs::remove(path, ignored);
}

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

// Windows lets no one cut a mapped file short.
static uint64_t inodeOf(std::FILE *) { return 0; }
bool MappedFile::hasShrunk() const { return false; }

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

static uint64_t inodeOf(std::FILE *stream) {
  struct stat status{};
  fstat(fileno(stream), &status);
  return status.st_ino;
}

bool MappedFile::hasShrunk() const {
  // Only the same inode matters: replacing the file leaves the mapping whole.
  struct stat status{};
  return stat(origin.c_str(), &status) == 0 && status.st_ino == inode &&
         static_cast<size_t>(status.st_size) < bytes().size();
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
  file.origin = fs::absolute(path, error);
  file.inode = inodeOf(stream.get());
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
  std::lock_guard lock(drafts().mutex);
  std::FILE *file = openStream(temporary, Access::CreateNew);
  if (!file)
    return cannot("write", path);
  drafts().paths.insert(temporary);
  if (fs::file_status old = fs::status(target, error); fs::exists(old))
    fs::permissions(temporary, old.permissions(), error);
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
  forgetDraft(temporary, /*remove=*/static_cast<bool>(error));
  if (error)
    return cannot("write", path, error);
  return {};
}

void OutputFile::Discard::operator()(std::FILE *file) const {
  std::fclose(file);
  forgetDraft(temporary, /*remove=*/true);
}

void OutputFile::abandonAll() {
  drafts().mutex.lock();
  std::error_code ignored;
  for (const fs::path &path : drafts().paths)
    fs::remove(path, ignored);
}
