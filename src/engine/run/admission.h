// Who runs when the engine's memory is short.
//
// A call first runs without asking. If it then cannot grow because of others, it gives way: it
// drops all that it holds and starts over. Only now does it wait, for its turn. PostgreSQL cannot
// see this wait, so it must never close a cycle with its locks. Hence a call waits only while it
// holds nothing, and never for long on a stalled call, which is made to give way in its turn.
#pragma once

#include <condition_variable>
#include <list>
#include <mutex>

#include "core/exec/call.h"
#include "engine/run/activity.h"
#include "engine/run/identity.h"

namespace pgp::engine {

class Admission : Immovable {
 public:
  struct Applicant {
    SessionId session = 0;
    unsigned attempt = 0;    // how often it has given way
    bool is_nested = false;  // in a call that holds memory, so that it must not wait
    size_t memory_limit = 0;
  };

  class Ticket : Immovable {
   public:
    Ticket(Admission& admission, Call& call, const Activity& activity, const Applicant& applicant);
    ~Ticket();

    void wait_for_turn();
    // Whether a call that the engine's limit has stopped might fit if it started over.
    bool may_fit_later();
    // Whether another has waited long enough for the memory that this stalled call holds.
    bool must_give_way();

   private:
    friend class Admission;

    bool takes_turn() const { return applicant_.attempt > 0 && !applicant_.is_nested; }
    // From its second failure on, a call keeps new ones out.
    bool runs_alone() const { return takes_turn() && applicant_.attempt > 1; }
    bool is_stalled() const { return activity_.has_been_idle_for(kStalledAfter); }
    bool holds_much() const;

    // These need the mutex.
    bool has_crowded(const Ticket& other) const;
    bool is_first_in_line() const;
    bool is_blocked();
    bool try_start();

    Admission& admission_;
    Call& call_;
    const Activity& activity_;
    Applicant applicant_;
    std::list<Ticket*>::iterator place_;
    uint64_t number_ = 0;  // in the order of starting; 0 while it waits
    uint64_t last_to_wait_for_ = 0;
    bool keeps_others_out_ = false;
    bool had_company_ = false;
    bool is_waited_for_ = false;
  };

  explicit Admission(MemoryBudget& memory) : memory_(memory) {}

  // A limit that nobody has set yields to the memory_limit of the call whose turn it is.
  void set_limit(size_t bytes, bool is_default);
  // Whether no call runs or waits.
  bool empty() {
    const std::lock_guard lock(mutex_);
    return tickets_.empty();
  }

 private:
  // Needs the mutex.
  void apply_limit();

  MemoryBudget& memory_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<Ticket*> tickets_;  // in the order of arrival
  uint64_t started_ = 0;
  size_t limit_ = MemoryBudget::kUnlimited;
  bool is_default_ = false;
};

}  // namespace pgp::engine
