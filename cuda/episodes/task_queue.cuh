// Hands tasks to the warps or blocks of a grid until its time is up. How long a task takes depends
// on the data, and the deadline keeps every launch short enough for a prompt cancel on any GPU.
#pragma once

#include "cuda/common/launch.cuh"

namespace pgp::gpu::episodes {

struct TaskQueue {
  unsigned* taken;
  unsigned first;
  unsigned last;
  unsigned cycles;  // after which no more tasks are handed out
};

class TaskTaker {
 public:
  __device__ explicit TaskTaker(const TaskQueue& queue) : queue_(queue) {}

  // Returns queue.last or more when it is time to stop.
  __device__ unsigned take() {
    const long long now = clock64();
    if (deadline_ == 0) deadline_ = now + queue_.cycles;
    return now > deadline_ ? queue_.last : queue_.first + atomicAdd(queue_.taken, 1);
  }

 private:
  const TaskQueue& queue_;
  long long deadline_ = 0;
};

// Calls launch_grid(queue) until the tasks [first, last) are done.
template <class Launch>
void run_tasks(Call& call, unsigned first, unsigned last, const Launch& launch_grid) {
  DeviceBuffer<unsigned> counter(call, 1);
  counter.zero();
  for (unsigned taken = 0; taken < last - first; counter.download(call, {&taken, 1})) {
    // These grids fill the GPU until they end, whatever the priority of the work that waits.
    const unsigned cycles = device_of(call).expects_short_work() ? 1'000'000 : 25'000'000;
    launch_grid(TaskQueue{counter.data(), first, last, cycles});
  }
}

}  // namespace pgp::gpu::episodes
