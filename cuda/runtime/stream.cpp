#include "cuda/runtime/stream.h"

#include <chrono>
#include <thread>

namespace pgp::gpu {
namespace {

// Spins through short waits, where a sleep would double the latency, and naps through long ones.
void wait_until_done(Call& call, const Context& context, Context::Action query) {
  const auto spin_until = std::chrono::steady_clock::now() + std::chrono::milliseconds(2);
  cudaError_t status = context.attempt(query);
  for (; status == cudaErrorNotReady; status = context.attempt(query)) {
    call.check();
    if (std::chrono::steady_clock::now() > spin_until) {
      std::this_thread::sleep_for(std::chrono::microseconds(20));
    }
  }
  context.check(status, "running a kernel or a copy");
}

}  // namespace

Stream::Stream(const Context& context, Priority priority) : context_(context) {
  // A lower number is a higher priority, and 0 is the lowest.
  const int number = priority == Priority::kShortWork ? -1 : 0;
  context.run("creating a stream", [&] {
    return cudaStreamCreateWithPriority(&stream_, cudaStreamNonBlocking, number);
  });
}

Stream::~Stream() {
  context_.attempt([this] { return cudaStreamDestroy(stream_); });
}

void Stream::wait(Call& call) const {
  wait_until_done(call, context_, [this] { return cudaStreamQuery(stream_); });
}

void Stream::drain() const noexcept {
  context_.attempt([this] { return cudaStreamSynchronize(stream_); });
}

Event::~Event() {
  if (event_ != nullptr) context_.give_back(event_);
}

void Event::record(const Stream& stream) {
  if (event_ == nullptr) event_ = context_.take_event();
  context_.run("recording an event", [&] { return cudaEventRecord(event_, stream); });
}

void Event::hold(const Stream& stream) const {
  if (event_ == nullptr) return;
  context_.run("ordering two streams", [&] { return cudaStreamWaitEvent(stream, event_); });
}

void Event::wait(Call& call) const {
  if (event_ == nullptr) return;
  wait_until_done(call, context_, [this] { return cudaEventQuery(event_); });
}

}  // namespace pgp::gpu
