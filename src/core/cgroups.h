#pragma once

#include <filesystem>
#include <vector>

namespace proa {

// The folders whose limits bind this process: those of its cgroups and all above them, under both versions. Some may
// not exist. `root` stands for "/".
std::vector<std::filesystem::path> cgroup_folders(const std::filesystem::path& root, const std::string& controller);

}  // namespace proa
