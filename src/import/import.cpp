#include "import/import.h"

#include <filesystem>

#include "core/text.h"
#include "import/checked_bytes.h"
#include "import/foreign_files.h"
#include "import/nnpackage/import_nnpackage.h"
#include "import/onnx/import_onnx.h"
#include "import/tflite/import_tflite.h"
#include "import/zip_archive.h"

namespace proa {
namespace {

void import_content(Bytes bytes, const std::string& path, const ImportOptions& options, Module& module) {
  module.budget.add_file(bytes.size());
  // A task bundle is a zip archive behind two bytes of padding.
  if (as_text(bytes).substr(0, 6).find("PK\3\4") != std::string_view::npos) {
    const auto archive = std::make_shared<ZipArchive>(bytes, module.budget);
    module.sources.push_back(archive);
    refuse_foreign_archive(*archive);
    import_nnpackage(*archive, options, module);
  } else if (is_tflite(bytes)) {
    import_tflite(bytes, options, module);
  } else {
    refuse_foreign_file(bytes);
    import_onnx(bytes, path, options, module);
  }
}

}  // namespace

std::unique_ptr<Module> import_file(const std::string& path, const ImportOptions& options) {
  auto module = std::make_unique<Module>();
  module->budget.limits = options.limits;
  std::error_code ignored;
  const auto file = std::filesystem::is_directory(path, ignored) ? nullptr : std::make_shared<MappedFile>(path);
  module->sources.push_back(file);
  try {
    file ? import_content(file->bytes(), path, options, *module) : import_nnpackage(path, options, *module);
  } catch (const Error& error) {
    fail(error.status(), "{}: {}", quote(path), error.what());
  }
  return module;
}

std::unique_ptr<Module> import_bytes(Bytes bytes, const ImportOptions& options) {
  auto module = std::make_unique<Module>();
  module->budget.limits = options.limits;
  import_content(bytes, "", options, *module);
  return module;
}

}  // namespace proa
