#include "engine/run/admission.h"

#include <algorithm>
#include <functional>

#include "core/exec/resources.h"

namespace pgp::engine {

using namespace std::chrono_literals;

Admission::Ticket::Ticket(Admission& admission, Call& call, const Activity& activity,
                          const Applicant& applicant)
    : admission_(admission), call_(call), activity_(activity), applicant_(applicant) {
  const std::lock_guard lock(admission_.mutex_);
  position_ = admission_.tickets_.insert(admission_.tickets_.end(), this);
}

Admission::Ticket::~Ticket() {
  const std::lock_guard lock(admission_.mutex_);
  admission_.tickets_.erase(position_);
  if (has_held_much()) {
    for (Ticket* other : admission_.tickets_) {
      if (other->applicant_.session != applicant_.session) other->has_outlived_rival_ = true;
    }
  }
  admission_.call_ended_.notify_all();
}

bool Admission::Ticket::is_large(Location location, size_t bytes) const {
  return call_.resources().memory(location).demand_of(bytes) == Demand::kLarge;
}

bool Admission::Ticket::is_large_by(size_t (MemoryBudget::*measure)() const) const {
  return std::ranges::any_of(std::array{Location::kHost, Location::kGpu}, [&](Location location) {
    return is_large(location, std::invoke(measure, call_.memory(location)));
  });
}

bool Admission::Ticket::try_start() {
  const std::list<Ticket*>& tickets = admission_.tickets_;
  if (applicant_.waits_for_turn) {
    const auto is_queued = [](const Ticket* earlier) {
      return earlier->applicant_.waits_for_turn && !earlier->is_running();
    };
    if (std::any_of(admission_.tickets_.begin(), position_, is_queued)) return false;
    if (last_to_wait_for_ == 0) last_to_wait_for_ = admission_.started_;
    bool is_blocked = false;
    for (Ticket* other : tickets) {
      if (!other->is_running()) continue;
      const bool has_turn = other->applicant_.waits_for_turn;
      const bool is_in_the_way =
          other->holds_much() && (has_turn || other->number_ <= last_to_wait_for_);
      other->is_waited_for_ = other->is_waited_for_ || is_in_the_way;
      is_blocked = is_blocked || is_in_the_way || (has_turn && !other->is_stalled());
    }
    if (is_blocked) return false;
  }
  number_ = ++admission_.started_;
  return true;
}

void Admission::Ticket::wait_for_turn() {
  std::unique_lock lock(admission_.mutex_);
  // A small call is retried because of other small ones, which end soon.
  if (applicant_.retries > 0 && !applicant_.waits_for_turn) {
    admission_.call_ended_.wait_for(lock, 5ms);
  }
  while (!try_start()) {
    admission_.call_ended_.wait_for(lock, 20ms);
    lock.unlock();
    call_.begin_phase("waiting for memory");
    call_.check();
    lock.lock();
  }
}

// A call that is nested in the table expression of another shares that call's turn.
const Admission::Ticket* Admission::Ticket::own_turn() const {
  const auto found = std::ranges::find_if(admission_.tickets_, [&](const Ticket* each) {
    return each->applicant_.session == applicant_.session && each->applicant_.waits_for_turn;
  });
  return found != admission_.tickets_.end() ? *found : nullptr;
}

bool Admission::Ticket::preempt_others(Location location) {
  std::unique_lock lock(admission_.mutex_);
  const Ticket* turn = own_turn();
  if (turn == nullptr || is_preempted_) return false;
  bool will_free = false;
  for (Ticket* other : admission_.tickets_) {
    if (!other->is_running() || other->applicant_.session == applicant_.session) continue;
    // Small calls are left to end by themselves.
    will_free = true;
    const bool has_earlier_turn =
        other->applicant_.waits_for_turn && other->number_ < turn->number_;
    if (!has_earlier_turn && is_large(location, other->call_.memory(location)->drawn())) {
      other->is_preempted_ = true;
    }
  }
  if (will_free) admission_.call_ended_.wait_for(lock, 5ms);
  return will_free;
}

bool Admission::Ticket::may_fit_later(const SharedLimitExceeded& error) {
  const std::lock_guard lock(admission_.mutex_);
  // The call that had the memory may have freed it, or ended, since the error was thrown.
  const auto is_rival = [&](const Ticket* other) {
    return other->applicant_.session != applicant_.session && other->has_held_much();
  };
  const bool has_had_rival =
      is_preempted_ || has_outlived_rival_ || std::ranges::any_of(admission_.tickets_, is_rival);
  return error.fits_alone && (own_turn() == nullptr || has_had_rival);
}

// The patience doubles with each retry, so that a query which is merely slow gets through.
bool Admission::Ticket::has_stalled_others() {
  if (!activity_.has_been_idle_for(kStalledAfter * (1 << std::min(applicant_.retries, 10U)))) {
    return false;
  }
  const std::lock_guard lock(admission_.mutex_);
  return is_waited_for_ && std::ranges::any_of(admission_.tickets_, [](const Ticket* other) {
           return other->applicant_.waits_for_turn && !other->is_running();
         });
}

}  // namespace pgp::engine
