#include "import/foreign_files.h"

#include <algorithm>
#include <array>

#include "import/checked_bytes.h"
#include "import/zip_archive.h"

namespace proa {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kPyTorch = "a PyTorch checkpoint; export it with torch.onnx.export";
constexpr std::string_view kWebPage = "an HTML page; download the raw file, not the page that shows it";

struct Mark {
  size_t offset;
  std::string_view bytes;
  std::string_view what;
};

// An ONNX file starts with a field's tag, nearly always 0x08, so none of these can begin one.
constexpr auto kMarks = std::to_array<Mark>({
    {0, "version https://git-lfs", "a Git LFS pointer; fetch the file itself with `git lfs pull`"},
    {0, "/annex/objects/", "a git-annex pointer; fetch the file itself with `git annex get`"},
    {0, "\x80\x02\x8a\x0a\x6c\xfc\x9c\x46", kPyTorch},
    {0, "\x80\x02", "a Python pickle; export the model to ONNX"},
    {0, "\x80\x03", "a Python pickle; export the model to ONNX"},
    {0, "\x80\x04", "a Python pickle; export the model to ONNX"},
    {0, "\x80\x05", "a Python pickle; export the model to ONNX"},
    {0, "\x89HDF", "an HDF5 file, such as Keras saves; convert it to TFLite or ONNX"},
    {0, "GGUF", "a GGUF file, which holds weights but no graph"},
    {0, "\x93NUMPY", "a NumPy array"},
    {0, "\x1f\x8b", "a gzip archive; unpack it first"},
    {0,
     "\xfd"
     "7zXZ",
     "an xz archive; unpack it first"},
    {0, "\x28\xb5\x2f\xfd", "a Zstandard archive; unpack it first"},
    {257,
     "ustar\0"
     "00"sv,
     "a tar archive; unpack it first"},
    {257, "ustar  \0"sv, "a tar archive; unpack it first"},
    {0, "\x89PNG", "a PNG image"},
    {0, "\xff\xd8\xff", "a JPEG image"},
    {0,
     "\x7f"
     "ELF",
     "a program or library"},
    {4, "ORTM", "in ONNX Runtime's own format; use the .onnx file that it was made from"},
    {4, "ET12", "an ExecuTorch program; export the model to ONNX"},
    {4, "\0\0\0\0{\""sv, "a safetensors file, which holds weights but no graph; export the model to ONNX"},
});

std::string_view describe_text(std::string_view head) {
  if (head.starts_with("\xef\xbb\xbf")) head.remove_prefix(3);
  const auto is_text = [](unsigned char c) { return (c >= ' ' && c != '\x7f') || c == '\t' || c == '\n' || c == '\r'; };
  if (!std::ranges::all_of(head, is_text)) return "";
  std::string lower(head.substr(std::min(head.find_first_not_of(" \t\r\n"), head.size())));
  for (char& c : lower) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  if (lower.starts_with("<!doctype html") || lower.find("<html") != std::string::npos) return kWebPage;
  if (lower.starts_with('<')) return "an XML file";
  return lower.starts_with('{') ? "a JSON file" : "a text file";
}

void refuse(std::string_view what) {
  if (!what.empty()) fail(Status::invalid_model, "this is not a model that Proa reads: it is {}", what);
}

}  // namespace

void refuse_foreign_file(Bytes bytes) {
  check_model(!bytes.empty(), "the file is empty");
  const std::string_view head = as_text(bytes).substr(0, 512);
  for (const Mark& mark : kMarks) {
    if (head.size() >= mark.offset && head.substr(mark.offset).starts_with(mark.bytes)) refuse(mark.what);
  }
  refuse(describe_text(head));
}

void refuse_foreign_archive(const ZipArchive& archive) {
  for (const std::string& name : archive.names()) {
    if (name.ends_with("data.pkl")) refuse(kPyTorch);
    if (name == "model.weights.h5") refuse("a Keras archive; convert it to TFLite or ONNX");
    if (name.ends_with(".npy")) refuse("an archive of NumPy arrays");
  }
}

}  // namespace proa
