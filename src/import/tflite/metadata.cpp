#include "import/tflite/metadata.h"

#include <algorithm>

#include "import/checked_bytes.h"
#include "import/zip_archive.h"

namespace proa::tflite {
namespace {

// Values such as min_runtime_version are padded with zeros.
Metadata text_or_bytes(std::string_view key, Bytes bytes) {
  const std::string_view whole = as_text(bytes);
  const std::string_view text = whole.substr(0, whole.find_last_not_of('\0') + 1);
  const bool is_text = std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; });
  return {std::string(key), std::string(is_text ? text : whole), is_text};
}

}  // namespace

void add_metadata(Module& module, const File& file, Bytes bytes) {
  if (!file.description.empty())
    module.metadata.push_back(text_or_bytes("description", std::as_bytes(std::span(file.description))));
  for (const auto& [key, value] : file.metadata) module.metadata.push_back(text_or_bytes(key, value));
  if (!ZipArchive::ends(bytes)) return;
  try {
    ZipArchive appended(bytes, module.budget);
    for (const std::string& name : appended.names()) {
      module.metadata.push_back({name, std::string(as_text(appended.read(name))), false});
    }
  } catch (const Error& error) {
    // The model runs without them, as it does elsewhere.
    module.metadata.push_back({"unreadable appended files", error.what()});
  }
}

}  // namespace proa::tflite
