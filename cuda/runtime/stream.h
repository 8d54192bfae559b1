// Streams and events, with waits that can be cancelled.
#pragma once

#include <cuda_runtime_api.h>

#include "core/base/basics.h"
#include "core/exec/call.h"

namespace pgp::gpu {

class Stream : Immovable {
 public:
  Stream();
  ~Stream();

  operator cudaStream_t() const { return stream_; }
  // Returns once all work queued so far is done.
  void wait(Call& call) const;

 private:
  cudaStream_t stream_ = nullptr;
};

// A point in a stream. One that was never recorded counts as reached.
class Event : Immovable {
 public:
  Event();
  ~Event();

  void record(const Stream& stream);
  // Holds back what is queued on `stream` from now on until the point is reached.
  void hold(const Stream& stream) const;
  void wait(Call& call) const;

 private:
  cudaEvent_t event_ = nullptr;
};

}  // namespace pgp::gpu
