#ifndef PUMICE_FORMAT_MODULEFILE_H
#define PUMICE_FORMAT_MODULEFILE_H

#include "pumice/Format/File.h"
#include "pumice/Format/Module_generated.h"

#include <map>

namespace pumice {

/// A .pumice file whose header has been verified. Weights stay in the file
/// until they are read.
class ModuleFile {
public:
  static Result<ModuleFile> open(const std::filesystem::path &path);
  /// `bytes` must be aligned to 8, and outlive the result.
  static Result<ModuleFile> view(Bytes bytes);

  const format::ModuleT &header() const { return *module; }
  /// For holders that outlive the file.
  std::shared_ptr<const format::ModuleT> shareHeader() const { return module; }

  /// The names of the other files that hold weights.
  std::vector<std::string> nameWeightFiles() const;
  /// Maps a file for the weights that name it. `open` looks for all such files
  /// beside the module.
  Result<> attach(const std::filesystem::path &path);
  std::vector<std::filesystem::path> listAttached() const;
  /// Fails unless each of those files is attached, and long enough.
  Result<> verifyAttached() const;

  /// Fails if the file has been written over since it was opened. The functions
  /// below must not be called then.
  Result<> verifyUnchanged() const;
  /// The whole file.
  Bytes bytes() const { return contents; }
  /// A weight's bytes, unverified.
  Bytes weight(size_t index) const;
  /// Reads a weight of the module's own file, and fails if its checksum is
  /// wrong.
  Result<> verifyWeight(size_t index) const;

private:
  ModuleFile() = default;

  MappedFile mapping;
  std::map<std::string, MappedFile> attached;
  Bytes contents, weightSection;
  uint64_t checksum = 0;
  std::shared_ptr<const format::ModuleT> module;
};

} // namespace pumice

#endif // PUMICE_FORMAT_MODULEFILE_H
