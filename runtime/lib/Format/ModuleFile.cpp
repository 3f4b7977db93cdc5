#include "pumice/Format/ModuleFile.h"

#include "Container.h"
#include "pumice/Format/Verifier.h"

#include <algorithm>
#include <cstring>

using namespace pumice;
using container::Preamble;

static Result<Preamble> readPreamble(Bytes file) {
  if (file.empty() ||
      std::memcmp(file.data(), container::magic.data(),
                  std::min(file.size(), container::magic.size())) != 0)
    return fail(ErrorCode::InvalidModule, "not a Pumice module");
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

/// FlatBuffers' verifier checks that a vector's length is aligned, but not its
/// elements. This visits every vector of 8-byte values.
struct AlignmentCheck {
  template <typename T>
  bool operator()(const flatbuffers::Vector<T> *values) const {
    return values->empty() ||
           reinterpret_cast<uintptr_t>(values->Data()) % alignof(uint64_t) == 0;
  }
  template <typename T>
  bool
  operator()(const flatbuffers::Vector<flatbuffers::Offset<T>> *tables) const {
    return std::all_of(tables->begin(), tables->end(), *this);
  }
  template <typename... Fields>
  bool all(const Fields *...fields) const {
    return ((*this)(fields) && ...);
  }

  bool operator()(const format::Size *size) const { return all(size->terms()); }
  bool operator()(const format::Tensor *tensor) const {
    return all(tensor->shape());
  }
  bool operator()(const format::EntryPoint *entry) const {
    return all(entry->inputs(), entry->outputs());
  }
  bool operator()(const format::Dispatch *dispatch) const {
    return all(dispatch->arguments(), dispatch->grid());
  }
  bool operator()(const format::Plan *plan) const {
    return all(plan->dispatches(), plan->arena_blocks());
  }
  bool operator()(const format::Variant *variant) const {
    return all(variant->plan());
  }
  bool operator()(const format::KnownAnswerCheck *check) const {
    return all(check->plan());
  }
  bool operator()(const format::Program *program) const {
    return all(program->checks(), program->constants(), program->init(),
               program->entry_plans()) &&
           (!program->variants() || all(program->variants()));
  }
  bool operator()(const format::Module *module) const {
    return all(module->entry_points(), module->states(), module->programs());
  }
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
  // No more than could fit: the default would refuse very deep models.
  options.max_tables = header.size() / sizeof(flatbuffers::soffset_t);
  flatbuffers::Verifier verifier(
      reinterpret_cast<const uint8_t *>(header.data()), header.size(), options);
  if (!format::VerifyModuleBuffer(verifier) ||
      !AlignmentCheck()(format::GetModule(header.data())))
    return fail(ErrorCode::InvalidModule,
                "the module is corrupt: its header is malformed");

  ModuleFile file;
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
  return file;
}

Bytes ModuleFile::weight(size_t index) const {
  const format::WeightT &weight = *module->weights[index];
  return weightSection.subspan(weight.offset, weight.bytes);
}

Result<> ModuleFile::verifyWeight(size_t index) const {
  Bytes bytes = weight(index);
  if (XXH3_64bits(bytes.data(), bytes.size()) !=
      module->weights[index]->checksum)
    return fail(ErrorCode::InvalidModule, "the module is corrupt: weight '",
                module->weights[index]->name, "' fails its checksum");
  return {};
}
