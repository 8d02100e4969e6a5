#include "core/cgroups.h"

#include <fstream>

namespace proa {

std::vector<std::filesystem::path> cgroup_folders(const std::filesystem::path& root, const std::string& controller) {
  const std::filesystem::path mount = root / "sys/fs/cgroup";
  std::vector<std::filesystem::path> folders = {mount, mount / controller};
  std::ifstream groups(root / "proc/self/cgroup");
  // Each line is NUMBER:CONTROLLERS:/PATH, and the second version names no controllers.
  for (std::string number, names, path;
       std::getline(std::getline(std::getline(groups, number, ':'), names, ':'), path);) {
    if (!names.empty() && ("," + names + ",").find("," + controller + ",") == std::string::npos) continue;
    for (auto group = std::filesystem::path(path).relative_path(); !group.empty(); group = group.parent_path()) {
      folders.push_back((names.empty() ? mount : mount / controller) / group);
    }
  }
  return folders;
}

}  // namespace proa
