#include "engine/run/admission.h"

#include <optional>

#include "core/memory/buffer.h"
#include "support/test_call.h"

namespace pgp::engine {
namespace {

struct Entrant {
  Entrant(Admission& admission, SessionId session, unsigned attempt)
      : ticket(admission, call, activity, {session, attempt}) {
    ticket.wait_for_turn();
  }

  void take_for_a_moment(size_t bytes) {
    call.memory(Place::kHost)->charge(bytes);
    call.memory(Place::kHost)->refund(bytes);
  }

  test::TestCall call;
  Activity activity;
  Admission::Ticket ticket;
};

TEST(Admission, ACallThatRunsAloneTriesAgainOnlyIfAnotherHasGrownBesideIt) {
  for (const size_t bytes : {kKiB, 8 * kMiB}) {
    for (const bool has_ended : {false, true}) {
      MemoryBudget memory(Place::kHost, MemoryBudget::Owner::kEngine);
      Admission admission(memory);
      std::optional<Entrant> early(std::in_place, admission, 1, 0);
      Entrant alone(admission, 2, 2);
      EXPECT_FALSE(alone.ticket.may_fit_later());
      early->take_for_a_moment(bytes);
      if (has_ended) early.reset();
      EXPECT_EQ(alone.ticket.may_fit_later(), bytes > kMiB);
    }
  }
}

}  // namespace
}  // namespace pgp::engine
