#include "pumice/Format/ForeignFile.h"

namespace {

struct Kind {
  size_t offset;
  std::string_view magic, description;
  /// For a zip archive: a name in its directory, which is at its end.
  std::string_view member = {};
};

} // namespace

static constexpr std::string_view zip = "PK\3\4";
static constexpr std::string_view utf16 = "UTF-16 text; save it as UTF-8";

static constexpr Kind kinds[] = {
    {0, "version https://git-lfs",
     "a Git LFS pointer; run `git lfs pull` to fetch the file itself"},
    {4, "ORTM",
     "in ONNX Runtime's own .ort format; use the .onnx file that it was made "
     "from"},
    {0, zip,
     "a TorchScript module; export the original model with torch.export",
     "/constants.pkl"},
    {0, zip, "a program from torch.export; give its name the ending .pt2",
     "/archive_format"},
    {0, zip,
     "a PyTorch checkpoint; load it into its model and compile that from "
     "Python",
     "/data.pkl"},
    {0, zip, "a zip archive"},
    {0, "\x1f\x8b", "compressed with gzip; unpack it first"},
    {0, "GGUF", "a GGUF file"},
    {4, "TFL3", "a TensorFlow Lite model; convert it to ONNX"},
    {0, "\x89HDF", "an HDF5 file, such as Keras writes; convert it to ONNX"},
    {0, "\x89PUMICE", "a compiled module, for pumice.load or pumice-run"},
    {0, "\x93NUMPY", "a NumPy array"},
    {0, "<!DOCTYPE html", "a web page; download the file that it shows"},
    {0, "<!doctype html", "a web page; download the file that it shows"},
    {0, "\xff\xfe", utf16},
    {0, "\xfe\xff", utf16}};

std::string pumice::explainForeignFile(std::string_view contents) {
  constexpr size_t directoryBytes = size_t{4} << 20;
  std::string_view end = contents.substr(
      contents.size() - std::min(contents.size(), directoryBytes));
  for (auto [offset, magic, description, member] : kinds)
    if (contents.size() >= offset &&
        contents.substr(offset).starts_with(magic) &&
        end.find(member) != end.npos)
      return concat("; it is ", description);
  // Its header is JSON, after a length of eight bytes.
  if (contents.size() > 10 &&
      contents.substr(6, 4) == std::string_view("\0\0{\"", 4))
    return "; it is a safetensors file, which holds only weights";
  return "";
}
