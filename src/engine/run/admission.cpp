#include "engine/run/admission.h"

#include <algorithm>

namespace pgp::engine {

void Admission::set_limit(size_t bytes, bool is_default) {
  {
    const std::lock_guard lock(mutex_);
    limit_ = bytes;
    is_default_ = is_default;
    apply_limit();
  }
  memory_.shrink_to_limit();
}

void Admission::apply_limit() {
  size_t limit = limit_;
  for (const Ticket* ticket : tickets_) {
    if (is_default_ && ticket->number_ != 0 && ticket->runs_alone()) {
      limit = std::max(limit, ticket->applicant_.memory_limit);
    }
  }
  memory_.set_limit(limit);
}

Admission::Ticket::Ticket(Admission& admission, Call& call, const Activity& activity,
                          const Applicant& applicant)
    : admission_(admission), call_(call), activity_(activity), applicant_(applicant) {
  const std::lock_guard lock(admission_.mutex_);
  place_ = admission_.tickets_.insert(admission_.tickets_.end(), this);
}

Admission::Ticket::~Ticket() {
  {
    const std::lock_guard lock(admission_.mutex_);
    admission_.tickets_.erase(place_);
    for (Ticket* other : admission_.tickets_) other->had_company_ |= has_crowded(*other);
    if (runs_alone()) admission_.apply_limit();
    admission_.changed_.notify_all();
  }
  // The limit may have fallen while the call held its inputs.
  admission_.memory_.shrink_to_limit();
}

bool Admission::Ticket::holds_much() const {
  return call_.memory(Place::kHost)->used() + call_.memory(Place::kGpu)->used() >= kMiB;
}

// A call that runs alone does not wait for those that hold little, and they may grow afterwards.
bool Admission::Ticket::has_crowded(const Ticket& other) const {
  return other.number_ != 0 && other.runs_alone() &&
         other.applicant_.session != applicant_.session &&
         call_.memory(Place::kHost)->peak() + call_.memory(Place::kGpu)->peak() >= kMiB;
}

bool Admission::Ticket::is_first_in_line() const {
  return std::none_of(admission_.tickets_.begin(), place_, [](const Ticket* earlier) {
    return earlier->number_ == 0 && earlier->takes_turn();
  });
}

bool Admission::Ticket::is_blocked() {
  bool is_blocked = false;
  for (Ticket* other : admission_.tickets_) {
    if (other->number_ == 0) continue;
    const bool is_in_the_way = other->holds_much() && (other->number_ <= last_to_wait_for_ ||
                                                       keeps_others_out_ || other->takes_turn());
    other->is_waited_for_ = other->is_waited_for_ || is_in_the_way;
    is_blocked = is_blocked || is_in_the_way || (other->takes_turn() && !other->is_stalled());
  }
  return is_blocked;
}

bool Admission::Ticket::try_start() {
  const std::list<Ticket*>& tickets = admission_.tickets_;
  if (takes_turn()) {
    if (!is_first_in_line()) return false;
    if (last_to_wait_for_ == 0) last_to_wait_for_ = admission_.started_;
    if (is_blocked()) return false;
    // New calls are held up only once those that may run for long have ended.
    keeps_others_out_ = runs_alone();
    if (is_blocked()) return false;
  } else if (!applicant_.is_nested && std::ranges::any_of(tickets, [](const Ticket* other) {
               return other->keeps_others_out_ && !other->is_stalled();
             })) {
    return false;
  }
  for (Ticket* other : tickets) {
    const bool is_around = applicant_.is_nested && other->applicant_.session == applicant_.session;
    if (other->number_ == 0 || is_around) continue;
    other->had_company_ = true;
    had_company_ = had_company_ || !runs_alone();
  }
  number_ = ++admission_.started_;
  if (runs_alone()) admission_.apply_limit();
  return true;
}

void Admission::Ticket::wait_for_turn() {
  for (;;) {
    {
      std::unique_lock lock(admission_.mutex_);
      if (try_start()) return;
      admission_.changed_.wait_for(lock, std::chrono::milliseconds(20));
    }
    call_.begin_phase("waiting for memory");
    call_.check();
  }
}

bool Admission::Ticket::may_fit_later() {
  const std::lock_guard lock(admission_.mutex_);
  const auto is_company = [&](const Ticket* other) { return other->has_crowded(*this); };
  return had_company_ || std::ranges::any_of(admission_.tickets_, is_company) ||
         (admission_.is_default_ && admission_.memory_.limit() < applicant_.memory_limit);
}

// The patience doubles, so that a query which is merely slow gets through in the end.
bool Admission::Ticket::must_give_way() {
  if (!activity_.has_been_idle_for(kStalledAfter * (1 << std::min(applicant_.attempt, 10U)))) {
    return false;
  }
  const std::lock_guard lock(admission_.mutex_);
  return is_waited_for_ && std::ranges::any_of(admission_.tickets_, [](const Ticket* other) {
           return other->number_ == 0 && other->takes_turn();
         });
}

}  // namespace pgp::engine
