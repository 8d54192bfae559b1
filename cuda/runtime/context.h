// Our own CUDA context. Every CUDA and CUB call goes through it.
#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <atomic>
#include <mutex>
#include <vector>

#include "core/base/basics.h"
#include "core/base/function_ref.h"

namespace pgp::gpu {

// Another module in the process may use the GPU's primary context, which the CUDA runtime takes by
// default and which only a reset frees. So we have a context of our own, which is current only
// during run() and attempt(). Never call cudaSetDevice. Any thread may use a Context.
class Context : Immovable {
 public:
  using Action = FunctionRef<cudaError_t()>;

  explicit Context(int ordinal);
  ~Context();

  // Throws 53200 if the GPU is full and 58000 for any other error. `doing` completes "while ...".
  void run(const char* doing, Action action) const { check(attempt(action), doing); }
  // The two halves of run(), for destructors and for errors that are expected.
  cudaError_t attempt(Action action) const noexcept;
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

}  // namespace pgp::gpu
