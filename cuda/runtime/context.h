// Our own CUDA context, through which every CUDA and CUB call goes, and its streams and events.
// Waits for those can be cancelled.
#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <atomic>
#include <mutex>
#include <vector>

#include "core/base/basics.h"
#include "core/base/function_ref.h"
#include "core/exec/call.h"

namespace pgp::gpu {

// Another module in the process may use the GPU's primary context, which the CUDA runtime takes by
// default and which only a reset frees. So we have a context of our own, which is current only
// during run() and try_run(). Never call cudaSetDevice. Any thread may use a Context.
class Context : Immovable {
 public:
  using Action = FunctionRef<cudaError_t()>;

  explicit Context(int ordinal);
  ~Context();

  // Throws 53200 if the GPU is full and 58000 for any other error. `doing` completes "while ...".
  void run(const char* doing, Action action) const { check(try_run(action), doing); }
  // The two halves of run(), for destructors and for errors that are expected.
  cudaError_t try_run(Action action) const noexcept;
  void check(cudaError_t status, const char* doing) const;

  // The error after which nothing works any more, for any call; else cudaSuccess.
  cudaError_t fatal_error() const { return fatal_error_; }

  // Events are reused, so that a short call creates none.
  cudaEvent_t take_event() const;
  void give_back(cudaEvent_t event) const noexcept;

 private:
  CUcontext context_ = nullptr;
  mutable std::atomic<cudaError_t> fatal_error_ = cudaSuccess;
  mutable std::mutex mutex_;
  mutable std::vector<cudaEvent_t> idle_events_;
  mutable size_t events_ = 0;
};

// Whenever a multiprocessor can take another block, short work gets it first.
enum class Priority { kLongWork, kShortWork };

class Stream : Immovable {
 public:
  Stream(const Context& context, Priority priority);
  ~Stream();

  operator cudaStream_t() const { return stream_; }
  // Returns once all work queued so far is done.
  void wait(Call& call) const;
  // Like wait(), but for destructors: drain() cannot be cancelled, and reports no failure.
  void drain() const noexcept;

 private:
  const Context& context_;
  cudaStream_t stream_ = nullptr;
};

// A point in a stream. An event that was never recorded counts as reached.
class Event : Immovable {
 public:
  explicit Event(const Context& context) : context_(context) {}
  ~Event();

  void record(const Stream& stream);
  // Holds back what is queued on `stream` from now on until the point is reached.
  void block(const Stream& stream) const;
  void wait(Call& call) const;

 private:
  const Context& context_;
  cudaEvent_t event_ = nullptr;  // until it is first recorded
};

// Launches a kernel that does nothing. Fails with cudaErrorNoKernelImageForDevice if this build has
// no code for the GPU.
cudaError_t launch_empty_kernel(cudaStream_t stream);

// Runs a kernel that dies, for Fault::kGpuTrap.
cudaError_t run_trap();

}  // namespace pgp::gpu
