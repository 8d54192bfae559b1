// Hands tasks to the warps or blocks of a grid until its time is up. How long a task takes depends
// on the data, and this keeps every launch short enough for a prompt cancel on any GPU.
#pragma once

#include "cuda/common/launch.cuh"

namespace pgp::gpu::episode {

struct TaskQueue {
  unsigned* taken;
  unsigned first;
  unsigned last;
};

class TaskTaker {
 public:
  __device__ explicit TaskTaker(const TaskQueue& queue) : queue_(queue) {}

  // Returns queue.last or more when it is time to stop.
  __device__ unsigned take() {
    constexpr long long kCyclesPerLaunch = 25'000'000;
    const long long now = clock64();
    if (deadline_ == 0) deadline_ = now + kCyclesPerLaunch;
    return now > deadline_ ? queue_.last : queue_.first + atomicAdd(queue_.taken, 1);
  }

 private:
  const TaskQueue& queue_;
  long long deadline_ = 0;
};

// Calls launch_grid(queue) until the tasks [first, last) are done.
template <class Launch>
void run_tasks(Call& call, unsigned first, unsigned last, const Launch& launch_grid) {
  DeviceBuffer<unsigned> counter(1);
  counter.fill_bytes(0);
  for (unsigned taken = 0; taken < last - first; counter.download(call, {&taken, 1})) {
    launch_grid(TaskQueue{counter.data(), first, last});
  }
}

// As many blocks as run at once, if there is work for them.
template <class Kernel>
Grid resident_grid(Kernel kernel, size_t blocks, unsigned threads, size_t shared_bytes = 0) {
  int each = 0;
  check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, kernel, static_cast<int>(threads),
                                                      shared_bytes),
        "sizing a grid");
  const size_t resident = static_cast<size_t>(std::max(each, 1)) * device().multiprocessors();
  return {dim3(static_cast<unsigned>(std::min(blocks, resident))), dim3(threads), shared_bytes};
}

}  // namespace pgp::gpu::episode
