#include "import/onnx/external_data.h"

#include <charconv>
#include <filesystem>

#include "core/text.h"

namespace proa::onnx {
namespace {

namespace fs = std::filesystem;

uint64_t parse_number(const Property& entry) {
  uint64_t number = 0;
  const char* end = entry.value.end();
  const auto [stop, error] = std::from_chars(entry.value.begin(), end, number);
  check_model(error == std::errc() && stop == end, "expected a number as the {} of external data, got {}", entry.key,
              quote(entry.value));
  return number;
}

fs::path real_path(const fs::path& path) {
  std::error_code error;
  fs::path real = fs::canonical(path, error);
  if (error) fail(Status::file_error, "cannot open {}: {}", quote(path.native()), error.message());
  return real;
}

bool is_within(const fs::path& path, const fs::path& folder) {
  return std::mismatch(folder.begin(), folder.end(), path.begin(), path.end()).first == folder.end();
}

fs::path confine(const fs::path& model, std::string_view location) {
  const auto check_inside = [&](bool holds) {
    check_model(holds, "external data must lie in the model's folder, and {} does not", quote(location));
  };
  const fs::path relative = fs::path(location).lexically_normal();
  check_inside(!relative.empty() && relative.is_relative() && *relative.begin() != ".." &&
               location.find('\0') == std::string_view::npos);
  const fs::path folder = model.has_parent_path() ? model.parent_path() : ".";
  fs::path file = real_path(folder / relative);
  // In a hub cache, the model and its side file are both links into one folder of blobs.
  check_inside(is_within(file, real_path(folder)) || file.parent_path() == real_path(model).parent_path());
  return file;
}

}  // namespace

Bytes ExternalData::open(std::string_view location) {
  if (const auto known = files_.find(location); known != files_.end()) return known->second;
  if (model_path_.empty()) {
    fail(Status::invalid_argument, "its data is in the file {}, so the model must be loaded by its path",
         quote(location));
  }
  const auto file = std::make_shared<MappedFile>(confine(model_path_, location).native());
  module_.sources.push_back(file);
  module_.side_files.push_back(fs::path(location).lexically_normal());
  return files_[location] = file->bytes();
}

const std::byte* ExternalData::find(std::span<const Property> entries, size_t size) {
  std::string_view location;
  uint64_t offset = 0;
  for (const Property& entry : entries) {
    if (entry.key == "location") location = entry.value;
    if (entry.key == "offset") offset = parse_number(entry);
    if (entry.key == "length") {
      const uint64_t length = parse_number(entry);
      check_model(length == size || length == 0, "expected {} bytes of external data, got {}", size, length);
    }
  }
  const Bytes file = open(location);
  check_model(offset <= file.size() && size <= file.size() - offset,
              "expected {} bytes at offset {} of {}, which has only {}", size, offset, quote(location), file.size());
  module_.budget.add_file(size);
  return file.data() + offset;
}

}  // namespace proa::onnx
