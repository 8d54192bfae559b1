// A backend's end of one connection to the engine. A link serves one call at a time.
#pragma once

#include <exception>

#include "engine/jobs/messages.h"
#include "engine/protocol/channel.h"

namespace pgp::engine {

// The engine has dropped the call through no fault of the call's.
class StartOver : public Error {
 public:
  // The engine has died.
  StartOver()
      : Error(ErrorCode::kEngineFailed, "the pg_patterns engine ended unexpectedly",
              "The server's log says why. The next call starts a new one.") {}
  // The call was aborted. It fails with `cause` if it cannot be retried.
  explicit StartOver(const Error& cause, bool in_turn = false)
      : Error(cause), has_lost_engine(false), waits_for_turn(in_turn) {}

  bool has_lost_engine = true;
  bool waits_for_turn = false;
};

// Empty if nothing listens there.
Descriptor connect_to(const char* path);

// After an exception a link is of no more use, and every method throws that exception again.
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
  // Whether the engine is a backend's child that serves the server until a watcher can start.
  bool is_to_stand_in() const { return is_to_stand_in_; }

  // Writes a job, which stays in the buffer if it is short. `held_bytes` is what the backend holds
  // for the call.
  template <class Job>
  void put(const Job& job, size_t held_bytes = 0) {
    transfer([&] { channel_.put(Catalog::number_of<Job>(), held_bytes, job); });
  }
  template <class Job>
  void send(const Job& job, size_t held_bytes = 0) {
    put(job, held_bytes);
    transfer([&] { channel_.flush(); });
  }
  // For a short job without a result, where the caller could not be cancelled if it waited. Returns
  // false if the engine has hung up or is not reading.
  template <class Job>
  bool try_send(const Job& job, size_t held_bytes = 0) noexcept {
    if (is_busy_ || has_failed() || !channel_.can_flush()) return false;
    Listener* const listener = std::exchange(listener_, nullptr);
    try {
      send(job, held_bytes);
    } catch (const std::exception&) {
      // The link throws the same again at its next use.
    }
    listener_ = listener;
    return !has_failed();
  }

  // The result of the oldest job that awaits one. Both sides share one ring, so send nothing large
  // while a large result is due.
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

  // See Channel::lend().
  MemoryBlock lend() {
    MemoryBlock slot;
    transfer([&] { slot = channel_.lend(); });
    return slot;
  }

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
  bool is_to_stand_in_ = false;
  bool is_busy_ = false;
  std::exception_ptr failure_;
};

}  // namespace pgp::engine
