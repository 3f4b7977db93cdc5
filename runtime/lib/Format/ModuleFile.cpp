#include "pumice/Format/ModuleFile.h"

#include "Container.h"
#include "pumice/Format/ForeignFile.h"
#include "pumice/Format/Verifier.h"

#include <algorithm>
#include <cstring>
#include <set>
#include <utility>

using namespace pumice;
using container::Preamble;

static Result<Preamble> readPreamble(Bytes file) {
  if (file.empty() ||
      std::memcmp(file.data(), container::magic.data(),
                  std::min(file.size(), container::magic.size())) != 0)
    return fail(ErrorCode::InvalidModule, "not a Pumice module",
                explainForeignFile(file));
  Preamble preamble;
  if (file.size() < sizeof(preamble))
    return fail(ErrorCode::InvalidModule, "the module is truncated: it has ",
                file.size(), " bytes");
  std::memcpy(&preamble, file.data(), sizeof(preamble));

  if (preamble.version > container::version)
    return fail(ErrorCode::InvalidModule, "the module has format version ",
                preamble.version, ", newer than this runtime's ",
                container::version, "; update Pumice or recompile the model");
  uint64_t end = preamble.weightOffset + preamble.weightBytes;
  if (preamble.version == 0 ||
      preamble.headerBytes > container::maxHeaderBytes ||
      preamble.weightOffset < sizeof(preamble) + preamble.headerBytes ||
      end < preamble.weightOffset)
    return fail(ErrorCode::InvalidModule,
                "the module is corrupt: its preamble is impossible");
  if (file.size() != end)
    return fail(ErrorCode::InvalidModule, "the module is ",
                file.size() < end ? "truncated" : "corrupt", ": it has ",
                file.size(), " bytes; expected ", end);
  return preamble;
}

namespace {

/// Visits every vector and string, for what FlatBuffers' verifier leaves out:
/// that 8-byte elements are aligned, and that all of them fit in the header.
/// Tables could otherwise share a vector, which unpacking copies for each.
class VectorCheck {
public:
  explicit VectorCheck(uint64_t headerBytes) : room(headerBytes) {}

  bool visit(const format::Module &m) {
    return all(m.compiler_version(), m.compiler_flags(), m.metadata(),
               m.dimensions(), m.entry_points(), m.states(), m.weights(),
               m.programs());
  }

private:
  template <typename... Fields>
  bool all(const Fields *...fields) {
    return ((!fields || visit(*fields)) && ...);
  }
  bool take(uint64_t bytes) {
    return std::exchange(room, room - bytes) >= bytes;
  }

  template <typename T>
  bool visit(const flatbuffers::Vector<T> &values) {
    using Element = std::remove_pointer_t<T>;
    auto address = reinterpret_cast<uintptr_t>(values.Data());
    return values.empty() || (address % alignof(Element) == 0 &&
                              take(values.size() * sizeof(Element)));
  }
  template <typename T>
  bool visit(const flatbuffers::Vector<flatbuffers::Offset<T>> &tables) {
    return take(tables.size() * sizeof(flatbuffers::uoffset_t)) &&
           std::all_of(tables.begin(), tables.end(),
                       [this](const T *table) { return all(table); });
  }

  bool visit(const format::Property &p) { return all(p.key(), p.value()); }
  bool visit(const format::Dimension &d) { return all(d.name()); }
  bool visit(const format::Size &s) { return all(s.terms()); }
  bool visit(const format::Tensor &t) { return all(t.name(), t.shape()); }
  bool visit(const format::EntryPoint &e) {
    return all(e.name(), e.inputs(), e.outputs());
  }
  bool visit(const format::Weight &w) { return all(w.name(), w.file()); }
  bool visit(const format::Kernel &k) {
    return all(k.name(), k.spirv(), k.schedule());
  }
  bool visit(const format::Dispatch &d) {
    return all(d.arguments(), d.grid(), d.nodes(), d.remarks());
  }
  bool visit(const format::Marker &m) { return all(m.trips(), m.swaps()); }
  bool visit(const format::Plan &p) {
    return all(p.dispatches(), p.arena_blocks(), p.markers());
  }
  bool visit(const format::Variant &v) { return all(v.bounds(), v.plan()); }
  bool visit(const format::Bytes &b) { return all(b.data()); }
  bool visit(const format::KnownAnswerCheck &c) {
    return all(c.name(), c.plan(), c.inputs(), c.outputs());
  }
  bool visit(const format::MatrixShape &) { return true; }
  bool visit(const format::Requirements &r) {
    return all(r.features(), r.matrices(), r.workgroups());
  }
  bool visit(const format::OverflowFlag &f) { return all(f.nodes()); }
  bool visit(const format::Program &p) {
    return all(p.name(), p.requirements(), p.kernels(), p.checks(),
               p.constants(), p.init(), p.entry_plans(), p.variants(),
               p.remarks(), p.overflow_flags());
  }

  uint64_t room;
};

} // namespace

Result<ModuleFile> ModuleFile::view(Bytes bytes) {
  if (reinterpret_cast<uintptr_t>(bytes.data()) % alignof(uint64_t) != 0)
    return fail(ErrorCode::InvalidArgument,
                "a module in memory must be aligned to 8 bytes");
  PUMICE_ASSIGN(Preamble preamble, readPreamble(bytes));
  Bytes header = bytes.subspan(sizeof(preamble), preamble.headerBytes);
  if (container::checksum(preamble, header) != preamble.checksum)
    return fail(ErrorCode::InvalidModule,
                "the module is corrupt: its header fails its checksum");

  flatbuffers::Verifier::Options options;
  // Allow as many tables as could fit: the default refuses very deep models.
  options.max_tables = header.size() / sizeof(flatbuffers::soffset_t);
  flatbuffers::Verifier verifier(
      reinterpret_cast<const uint8_t *>(header.data()), header.size(), options);
  if (!format::VerifyModuleBuffer(verifier) ||
      !VectorCheck(header.size()).visit(*format::GetModule(header.data())))
    return fail(ErrorCode::InvalidModule,
                "the module is corrupt: its header is malformed");

  ModuleFile file;
  file.contents = bytes;
  file.checksum = preamble.checksum;
  file.weightSection = bytes.subspan(preamble.weightOffset);
  file.module = format::UnPackModule(header.data());
  PUMICE_TRY(within(verifyModule(*file.module, preamble.weightBytes),
                    "the module is corrupt"));
  return file;
}

Result<ModuleFile> ModuleFile::open(const std::filesystem::path &path) {
  PUMICE_ASSIGN(MappedFile mapping, MappedFile::open(path));
  PUMICE_ASSIGN(ModuleFile file,
                within(view(mapping.bytes()), printPath(path)));
  file.mapping = std::move(mapping);
  // The caller may yet attach a file that is not here.
  for (const std::string &name : file.nameWeightFiles())
    std::ignore = file.attach(path.parent_path() / parsePath(name));
  return file;
}

std::vector<std::string> ModuleFile::nameWeightFiles() const {
  std::set<std::string> names;
  for (const auto &weight : module->weights)
    if (!weight->file.empty())
      names.insert(weight->file);
  return {names.begin(), names.end()};
}

std::vector<std::filesystem::path> ModuleFile::listAttached() const {
  std::vector<std::filesystem::path> paths;
  paths.reserve(attached.size());
  for (const auto &[name, file] : attached)
    paths.push_back(file.path());
  return paths;
}

Result<> ModuleFile::attach(const std::filesystem::path &path) {
  PUMICE_ASSIGN(MappedFile file, MappedFile::open(path));
  attached[printPath(path.filename())] = std::move(file);
  return {};
}

Result<> ModuleFile::verifyAttached() const {
  for (const auto &[name, file] : attached)
    if (file.hasShrunk())
      return fail(ErrorCode::File, "'", printPath(file.path()),
                  "' was written over after it was opened; open it again");
  for (const auto &weight : module->weights) {
    if (weight->file.empty())
      continue;
    auto found = attached.find(weight->file);
    if (found == attached.end())
      return fail(ErrorCode::File, "weight '", weight->name,
                  "' is in the file '", weight->file,
                  "', which is not beside the module");
    uint64_t size = found->second.bytes().size(),
             end = weight->offset + weight->bytes;
    if (size < end)
      return fail(ErrorCode::File, "weight '", weight->name, "' ends at byte ",
                  end, " of '", printPath(found->second.path()),
                  "', which has only ", size);
  }
  return {};
}

Result<> ModuleFile::verifyUnchanged() const {
  if (mapping.hasShrunk() ||
      std::memcmp(contents.data() + offsetof(Preamble, checksum), &checksum,
                  sizeof(checksum)) != 0)
    return fail(ErrorCode::File, "the module '", printPath(mapping.path()),
                "' was written over after it was opened; open it again");
  return {};
}

Bytes ModuleFile::weight(size_t index) const {
  const format::WeightT &weight = *module->weights[index];
  Bytes source =
      weight.file.empty() ? weightSection : attached.at(weight.file).bytes();
  return source.subspan(weight.offset, weight.bytes);
}

Result<> ModuleFile::verifyWeight(size_t index) const {
  if (!module->weights[index]->file.empty())
    return {};
  Bytes bytes = weight(index);
  if (XXH3_64bits(bytes.data(), bytes.size()) !=
      module->weights[index]->checksum)
    return fail(ErrorCode::InvalidModule, "the module is corrupt: weight '",
                module->weights[index]->name, "' fails its checksum");
  return {};
}
