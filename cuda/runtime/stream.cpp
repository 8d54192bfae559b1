#include "cuda/runtime/stream.h"

#include <chrono>
#include <thread>

#include "cuda/runtime/check.h"

namespace pgp::gpu {
namespace {

// Spins through short waits, where a sleep would double the latency, and naps through long ones.
template <class Query>
void wait_until_done(Call& call, Query query) {
  const auto spin_until = std::chrono::steady_clock::now() + std::chrono::milliseconds(2);
  cudaError_t status = query();
  for (; status == cudaErrorNotReady; status = query()) {
    call.check();
    if (std::chrono::steady_clock::now() > spin_until) {
      std::this_thread::sleep_for(std::chrono::microseconds(20));
    }
  }
  check(status, "running a kernel or a copy");
}

}  // namespace

Stream::Stream() {
  check(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking), "creating a stream");
}

Stream::~Stream() { cudaStreamDestroy(stream_); }

void Stream::wait(Call& call) const {
  wait_until_done(call, [this] { return cudaStreamQuery(stream_); });
}

Event::Event() {
  check(cudaEventCreateWithFlags(&event_, cudaEventDisableTiming), "creating an event");
}

Event::~Event() { cudaEventDestroy(event_); }

void Event::record(const Stream& stream) {
  check(cudaEventRecord(event_, stream), "recording an event");
}

void Event::hold(const Stream& stream) const {
  check(cudaStreamWaitEvent(stream, event_), "ordering two streams");
}

void Event::wait(Call& call) const {
  wait_until_done(call, [this] { return cudaEventQuery(event_); });
}

}  // namespace pgp::gpu
