#include "core/exec/machine.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <map>

namespace pgp {
namespace {

GroupLimits limits_of(const std::map<std::string, std::string>& files) {
  const std::filesystem::path root = testing::TempDir() + "cgroup" + std::to_string(getpid());
  for (const auto& [name, contents] : files) {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << contents;
  }
  const GroupLimits limits = read_group_limits(root / "membership", root);
  std::filesystem::remove_all(root);
  return limits;
}

TEST(GroupLimits, VersionTwoTakesTheLowestOnTheWayUp) {
  const GroupLimits limits = limits_of({{"membership", "0::/a/b\n"},
                                        {"a/b/cpu.max", "max 100000"},
                                        {"a/cpu.max", "250000 100000"},
                                        {"a/b/memory.max", "4096"},
                                        {"a/memory.max", "max"}});
  EXPECT_EQ(limits.cores, 3U);
  EXPECT_EQ(limits.memory, 4096U);
}

TEST(GroupLimits, VersionOneInAContainerThatSeesItsGroupAsTheRoot) {
  const GroupLimits limits = limits_of({{"membership", "5:memory:/x\n4:cpu,cpuacct:/x\n"},
                                        {"cpu,cpuacct/cpu.cfs_quota_us", "200000"},
                                        {"cpu,cpuacct/cpu.cfs_period_us", "100000"},
                                        {"memory/memory.limit_in_bytes", "8192"}});
  EXPECT_EQ(limits.cores, 2U);
  EXPECT_EQ(limits.memory, 8192U);
}

TEST(GroupLimits, NoQuotaIsNoLimit) {
  const GroupLimits limits = limits_of({{"membership", "4:cpu:/\n"},
                                        {"cpu/cpu.cfs_quota_us", "-1"},
                                        {"cpu/cpu.cfs_period_us", "100000"}});
  EXPECT_FALSE(limits.cores || limits.memory);
}

}  // namespace
}  // namespace pgp
