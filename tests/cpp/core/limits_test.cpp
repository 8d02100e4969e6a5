#include "core/limits.h"

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>

namespace proa {
namespace {

TEST(Limits, TheTightestCgroupOfEitherVersionCounts) {
  const std::filesystem::path root = ::testing::TempDir() + "proa-cgroups-" + std::to_string(getpid());
  const auto write = [&](const std::string& path, const std::string& text) {
    std::filesystem::create_directories((root / path).parent_path());
    std::ofstream(root / path) << text;
  };
  write("proc/self/cgroup", "5:cpu:/other\n4:blkio,memory:/old\n0::/pod/box\n");
  write("sys/fs/cgroup/pod/box/memory.max", "max\n");
  EXPECT_EQ(system_memory_limit(root), system_memory_limit("/nowhere"));
  write("sys/fs/cgroup/pod/memory.max", "3000\n");
  write("sys/fs/cgroup/memory/other/memory.limit_in_bytes", "1000\n");
  EXPECT_EQ(system_memory_limit(root), 3000);
  write("sys/fs/cgroup/memory/old/memory.limit_in_bytes", "2000\n");
  EXPECT_EQ(system_memory_limit(root), 2000);
  std::filesystem::remove_all(root);
}

}  // namespace
}  // namespace proa
