// A backend's end of one connection to the engine. It serves one call at a time.
#pragma once

#include <exception>
#include <optional>

#include "engine/jobs/messages.h"
#include "engine/protocol/channel.h"

namespace pgp::engine {

// The engine has dropped the call through no fault of the call's.
class StartOver : public Error {
 public:
  // `cause` is empty if the engine has died. Otherwise the call had to give way to others.
  explicit StartOver(std::optional<Error> cause = std::nullopt)
      : Error(ErrorCode::kEngineFailed, "the pg_patterns engine ended unexpectedly",
              "The server's log says why. The next call starts a new one."),
        cause_(std::move(cause)) {}

  const std::optional<Error>& cause() const { return cause_; }

 private:
  std::optional<Error> cause_;
};

// Empty if nothing listens there.
Descriptor connect_to(const char* path);

// After an exception it is of no more use, and every method throws that again.
class Link : Immovable {
 public:
  class Listener {
   public:
    virtual ~Listener() = default;
    // Called often while the link waits. May throw.
    virtual void idle() = 0;
    virtual void hear(const Progress& /*progress*/) {}
    virtual void hear(const Warning& /*warning*/) {}
    virtual void hear(const Usage& /*usage*/) {}
  };

  explicit Link(Descriptor socket);

  void set_listener(Listener* listener) { listener_ = listener; }

  // An engine that has just died counts as retired.
  Verdict greet(SessionId session);
  int cuda_device() const { return cuda_device_; }

  // It is only buffered if it is short. `held_bytes` is what the backend holds for the call.
  template <class Job>
  void put(const Job& job, size_t held_bytes = 0) {
    transfer([&] { channel_.put(Catalog::number_of<Job>(), held_bytes, job); });
  }
  template <class Job>
  void send(const Job& job, size_t held_bytes = 0) {
    put(job, held_bytes);
    transfer([&] { channel_.flush(); });
  }
  // The result of the oldest job that awaits one. If it may be large, send nothing large before.
  template <class Job>
  ResultOf<Job> receive() {
    ResultOf<Job> result{};
    transfer([&] {
      await_result();
      channel_.get(result);
      const auto usage = channel_.next<Usage>();
      if (listener_ != nullptr) listener_->hear(usage);
    });
    return result;
  }

  // As in Channel.
  MemoryBlock lend() {
    MemoryBlock slot;
    transfer([&] { slot = channel_.lend(); });
    return slot;
  }

  bool is_busy() const { return is_busy_; }
  bool has_failed() const { return failure_ != nullptr; }
  bool is_hung_up() const { return has_failed() || channel_.is_hung_up(); }
  // Ends the call in the engine at once.
  void abandon(std::exception_ptr why);

 private:
  void transfer(FunctionRef<void()> step);
  void await_result();
  [[noreturn]] void throw_last_words();

  Channel channel_;
  Listener* listener_ = nullptr;
  int cuda_device_ = 0;
  bool is_busy_ = false;
  std::exception_ptr failure_;
};

}  // namespace pgp::engine
