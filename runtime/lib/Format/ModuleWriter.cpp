#include "pumice/Format/ModuleWriter.h"

#include "Container.h"
#include "pumice/Format/Size.h"
#include "pumice/Format/Verifier.h"

using namespace pumice;
using container::Preamble;

static flatbuffers::DetachedBuffer pack(const format::ModuleT &module) {
  flatbuffers::FlatBufferBuilder builder;
  // The header's size must not depend on the checksums, which come last.
  builder.ForceDefaults(true);
  builder.Finish(format::Module::Pack(builder, &module));
  return builder.Release();
}

static Result<> padTo(OutputFile &file, uint64_t &position, uint64_t offset) {
  std::vector<std::byte> zeros(offset - position);
  position = offset;
  return file.write(zeros);
}

static Result<> writeWeight(OutputFile &file, format::WeightT &weight,
                            size_t index, const WeightProducer &produce) {
  container::Hasher hasher;
  uint64_t written = 0;
  PUMICE_TRY(produce(index, [&](Bytes piece) {
    hasher.add(piece);
    written += piece.size();
    return file.write(piece);
  }));
  if (written != weight.bytes)
    return fail(ErrorCode::InvalidArgument, "weight '", weight.name, "' has ",
                written, " bytes; expected ", weight.bytes);
  weight.checksum = hasher.digest();
  return {};
}

Result<> pumice::writeModule(const std::filesystem::path &path,
                             format::ModuleT &module,
                             const WeightProducer &produce) {
  Preamble preamble{};
  preamble.magic = container::magic;
  for (const auto &weight : module.weights) {
    if (!weight->file.empty())
      continue;
    weight->offset = alignUp(preamble.weightBytes, container::weightAlignment);
    preamble.weightBytes = weight->offset + weight->bytes;
  }
  PUMICE_ASSIGN(preamble.version,
                within(verifyModule(module, preamble.weightBytes),
                       "refusing to write an invalid module"));
  preamble.headerBytes = pack(module).size();
  if (preamble.headerBytes > container::maxHeaderBytes)
    return fail(ErrorCode::InvalidArgument, "the module's header takes ",
                preamble.headerBytes, " bytes; the limit is ",
                container::maxHeaderBytes);
  preamble.weightOffset = alignUp(sizeof(Preamble) + preamble.headerBytes,
                                  container::sectionAlignment);

  PUMICE_ASSIGN(OutputFile file, OutputFile::create(path));
  uint64_t position = 0;
  PUMICE_TRY(padTo(file, position, preamble.weightOffset));
  for (size_t i = 0; i < module.weights.size(); ++i) {
    format::WeightT &weight = *module.weights[i];
    if (!weight.file.empty())
      continue;
    PUMICE_TRY(padTo(file, position, preamble.weightOffset + weight.offset));
    PUMICE_TRY(writeWeight(file, weight, i, produce));
    position += weight.bytes;
  }

  flatbuffers::DetachedBuffer packed = pack(module);
  Bytes header = std::as_bytes(std::span(packed.data(), packed.size()));
  preamble.checksum = container::checksum(preamble, header);
  PUMICE_TRY(file.seek(0));
  PUMICE_TRY(file.write(bytesOfValue(preamble)));
  PUMICE_TRY(file.write(header));
  return file.commit();
}
