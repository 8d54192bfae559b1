// What the status functions show.
#pragma once

#include <unistd.h>

#include "engine/jobs/job.h"

namespace pgp::engine {

// A backend that is busy with rows says that it has not stalled.
struct Alive {
  void run(Task& /*task*/) const {}
};

struct Status {
  struct Result {
    int32_t pid = 0;
    uint32_t connections = 0;
    uint64_t calls = 0;
    size_t host_bytes = 0;
    size_t gpu_bytes = 0;
  };

  Result run(Session& session) const {
    const Runner& runner = session.runner();
    return {getpid(), runner.sessions, runner.calls, runner.resources.host_memory->used(),
            runner.resources.gpu_memory->used()};
  }
};

struct ListResident {
  std::vector<ResidentInfo> run(Session& session) const { return session.runner().store.list(); }
};

struct ListDevices {
  std::vector<gpu::DeviceInfo> run(Task& task) const { return task.device().list_devices(); }
};

}  // namespace pgp::engine
