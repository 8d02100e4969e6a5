#include "import/nnpackage/import_nnpackage.h"

#include <filesystem>

#include "core/text.h"
#include "import/nnpackage/connect.h"
#include "import/tflite/import_tflite.h"
#include "import/zip_archive.h"

namespace proa {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kManifest = "metadata/MANIFEST";

bool stays_inside(const fs::path& relative) {
  return !relative.empty() && relative.is_relative() && *relative.begin() != "..";
}

// `read` gives the content of a path within the package.
void import_package(FunctionRef<Bytes(const std::string&)> read, const ImportOptions& options, Module& module) {
  const nnpackage::Manifest manifest = nnpackage::read_manifest(read(std::string(kManifest)));
  std::vector<Bytes> models;
  for (const std::string& name : manifest.models) {
    const fs::path path = fs::path(name).lexically_normal();
    check_model(stays_inside(path) && name.find('\0') == std::string::npos, "model {} lies outside the package",
                quote(name));
    if (!is_tflite(models.emplace_back(read(path)))) {
      fail(Status::unsupported, "model {} is neither TFLite nor circle", quote(name));
    }
    if (manifest.outputs.empty()) return import_tflite(models[0], options, module);
  }
  nnpackage::connect_models(manifest, models, options, module);
}

// Links may lead within the package or, as in a hub's cache, to the folder that the manifest's own link leads to.
void check_links(const fs::path& folder, const std::string& name) {
  std::error_code missing;
  const fs::path target = fs::canonical(folder / name, missing);
  if (missing) return;  // Opening it says why.
  const fs::path store = fs::canonical(folder / kManifest, missing).parent_path();
  check_model(stays_inside(target.lexically_relative(fs::canonical(folder, missing))) || target.parent_path() == store,
              "{} is a link that leads outside the package", quote(name));
}

}  // namespace

void import_nnpackage(const std::string& folder, const ImportOptions& options, Module& module) {
  if (std::error_code ignored; !fs::exists(fs::path(folder) / kManifest, ignored)) {
    fail(Status::file_error, "this is a folder, and without a {} it is not an nnpackage; name a model file", kManifest);
  }
  const auto read = [&](const std::string& name) {
    check_links(folder, name);
    const auto file = std::make_shared<MappedFile>(fs::path(folder) / name);
    module.budget.add_file(file->bytes().size());
    module.sources.push_back(file);
    module.side_files.push_back(name);
    return file->bytes();
  };
  import_package(read, options, module);
}

void import_nnpackage(ZipArchive& archive, const ImportOptions& options, Module& module) {
  // Zipping a folder usually puts its name before each entry.
  std::optional<std::string> root;
  for (const std::string& name : archive.names()) {
    if (name != kManifest && !name.ends_with(fmt::format("/{}", kManifest))) continue;
    const size_t length = name.size() - kManifest.size();
    if (!root || length < root->size()) root = name.substr(0, length);
  }
  if (!root) {
    fail(Status::invalid_model,
         "this is a zip archive, and without a {} it is not an nnpackage; unpack the model first", kManifest);
  }
  import_package([&](const std::string& name) { return archive.read(*root + name); }, options, module);
}

}  // namespace proa
