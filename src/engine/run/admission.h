// Who runs when the engine's memory is short.
//
// A call first runs without asking. If it then cannot grow because of other calls, it aborts: it
// frees all that it holds, and its backend retries it. A large call now waits for its turn, which
// comes when the large calls before it have ended. It then takes the memory that it needs from any
// large call that has started since, which aborts in its turn. Small calls have memory set aside
// (core/memory/memory_budget.h), and so neither wait for a large call nor abort for one.
//
// PostgreSQL cannot see these waits, so they must never close a cycle with its locks. Hence a call
// waits only while it holds nothing, and never for long on a stalled call, which is made to abort.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <list>
#include <mutex>

#include "core/base/clock.h"
#include "core/exec/call.h"
#include "engine/run/identity.h"

namespace pgp::engine {

// Whether a call is making progress. A call that is not may be waiting for a lock that PostgreSQL
// knows of and the engine does not, so nothing in the engine may wait for that call without a
// bound.

// A backend that is reading or writing rows says so this often.
inline constexpr std::chrono::milliseconds kHeartbeatEvery{250};
// After this long without a message, a backend counts as stalled.
inline constexpr std::chrono::milliseconds kStalledAfter{1000};

// Any thread may use an Activity.
class Activity {
 public:
  void resume() { idle_since_ = Clock::time_point::max(); }
  // The call is idle until the backend's next request.
  void pause() { idle_since_ = Clock::now(); }

  bool has_been_idle_for(Clock::duration time) const {
    return idle_since_.load() <= Clock::now() - time;
  }

 private:
  std::atomic<Clock::time_point> idle_since_ = Clock::time_point::max();
};

class Admission : Immovable {
 public:
  struct Applicant {
    SessionId session = 0;
    unsigned retries = 0;
    bool waits_for_turn = false;
  };

  // One call's membership, from its arrival to its end.
  class Ticket : Immovable {
   public:
    Ticket(Admission& admission, Call& call, const Activity& activity, const Applicant& applicant);
    ~Ticket();

    void wait_for_turn();
    // As in MemoryBudget::Evictor. Only a call that has waited for its turn may preempt.
    bool preempt_others(Location location);
    // Whether a call that the engine's limit has stopped might fit if it were retried.
    bool may_fit_later(const SharedLimitExceeded& error);

    // The two reasons for which a call has to abort without having asked for memory.
    bool is_preempted() const { return is_preempted_; }
    bool has_stalled_others();

   private:
    bool is_running() const { return number_ != 0; }
    bool is_stalled() const { return activity_.has_been_idle_for(kStalledAfter); }
    bool is_large(Location location, size_t bytes) const;
    // Counts the resident inputs that the call pins, which no other can then evict.
    bool is_large_by(size_t (MemoryBudget::*measure)() const) const;
    bool holds_much() const { return is_large_by(&MemoryBudget::used); }
    bool has_held_much() const { return is_large_by(&MemoryBudget::peak); }
    // The next two need the mutex.
    const Ticket* own_turn() const;
    bool try_start();

    Admission& admission_;
    Call& call_;
    const Activity& activity_;
    Applicant applicant_;
    std::list<Ticket*>::iterator position_;
    uint64_t number_ = 0;  // in the order of starting
    uint64_t last_to_wait_for_ = 0;
    bool is_waited_for_ = false;
    // Whether a large call of another connection has ended since this call arrived.
    bool has_outlived_rival_ = false;
    std::atomic<bool> is_preempted_ = false;
  };

  // Whether no call runs or waits.
  bool empty() {
    const std::lock_guard lock(mutex_);
    return tickets_.empty();
  }

 private:
  std::mutex mutex_;
  std::condition_variable call_ended_;
  std::list<Ticket*> tickets_;  // in the order of arrival
  uint64_t started_ = 0;
};

}  // namespace pgp::engine
