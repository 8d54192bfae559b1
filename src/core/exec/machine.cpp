#include "core/exec/machine.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <thread>

#include "core/base/basics.h"

namespace pgp {
namespace {

template <class T>
void lower_to(std::optional<T>& limit, T value) {
  limit = std::min(limit.value_or(value), value);
}

// "max" and -1 mean no limit, and so does a file that is not there.
void read_group(const std::string& folder, GroupLimits& limits) {
  int64_t quota = 0;
  int64_t period = 0;
  if (!(std::ifstream(folder + "/cpu.max") >> quota >> period)) {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  if (quota > 0 && period > 0) lower_to<unsigned>(limits.cores, ceil_div(quota, period));
  for (const char* file : {"/memory.max", "/memory.limit_in_bytes"}) {
    int64_t bytes = 0;
    std::ifstream(folder + file) >> bytes;
    if (bytes > 0) lower_to<size_t>(limits.memory, bytes);
  }
}

const GroupLimits& own_limits() {
  static const GroupLimits limits = read_group_limits("/proc/self/cgroup", "/sys/fs/cgroup");
  return limits;
}

}  // namespace

// Each line is "id:controllers:path". Version 1 mounts each list of controllers under its name, and
// version 2 has an empty list. A container may see its own group as the root.
GroupLimits read_group_limits(const std::string& membership, const std::string& root) {
  GroupLimits limits;
  std::ifstream lines(membership);
  for (std::string id, controllers, path; std::getline(lines, id, ':') &&
                                          std::getline(lines, controllers, ':') &&
                                          std::getline(lines, path);) {
    const std::string mount = (root + '/').append(controllers);
    read_group(mount, limits);
    for (; path.size() > 1 && path[0] == '/'; path.erase(path.rfind('/'))) {
      read_group(mount + path, limits);
    }
  }
  return limits;
}

unsigned available_cores() {
  cpu_set_t allowed;
  const unsigned cores = sched_getaffinity(0, sizeof(allowed), &allowed) == 0
                             ? CPU_COUNT(&allowed)
                             : std::thread::hardware_concurrency();
  return std::clamp<unsigned>(cores, 1, own_limits().cores.value_or(CPU_SETSIZE));
}

size_t available_memory() {
  const size_t installed = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  return std::min(installed, own_limits().memory.value_or(installed));
}

}  // namespace pgp
