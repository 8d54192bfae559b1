// Streams and events, with waits that can be cancelled.
#pragma once

#include "core/exec/call.h"
#include "cuda/runtime/context.h"

namespace pgp::gpu {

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
  void hold(const Stream& stream) const;
  void wait(Call& call) const;

 private:
  const Context& context_;
  cudaEvent_t event_ = nullptr;  // until it is first recorded
};

}  // namespace pgp::gpu
