// The cores and the memory that this process may use, in a container too.
#pragma once

#include <cstddef>
#include <optional>
#include <string>

namespace pgp {

unsigned available_cores();
size_t available_memory();

// The lowest limits of a process's control groups and of those above them, in either version.
struct GroupLimits {
  std::optional<unsigned> cores;
  std::optional<size_t> memory;
};

// `membership` is a file like /proc/self/cgroup, and `root` a folder like /sys/fs/cgroup.
GroupLimits read_group_limits(const std::string& membership, const std::string& root);

}  // namespace pgp
