#include "engine/run/admission.h"

#include <optional>

#include "support/test_call.h"

namespace pgp::engine {
namespace {

TEST(Admission, ACallThatFitsOnlyItsOwnLimitRunsAlone) {
  MemoryBudget& memory = test::host_memory();
  const test::ScopedLimit restored(memory, 0);
  Admission admission(memory);
  test::TestCall call;
  const Activity activity;
  for (const bool is_default : {true, false}) {
    admission.set_limit(kMiB, is_default);
    for (const unsigned attempt : {0U, 2U}) {
      Admission::Ticket ticket(admission, call, activity, {1, attempt, false, kGiB});
      ticket.wait_for_turn();
      EXPECT_EQ(memory.limit(), is_default && attempt == 2 ? kGiB : kMiB);
      EXPECT_EQ(ticket.may_fit_later(), is_default && attempt == 0);
    }
    EXPECT_EQ(memory.limit(), kMiB);
  }
}

TEST(Admission, ACallThatRunsAloneTriesAgainOnlyIfAnotherHasGrownBesideIt) {
  for (const size_t bytes : {kKiB, 8 * kMiB}) {
    MemoryBudget memory(Place::kHost, MemoryBudget::Owner::kEngine);
    Admission admission(memory);
    const Activity activity;
    test::TestCall early_call;
    test::TestCall late_call;
    std::optional<Admission::Ticket> early;
    early.emplace(admission, early_call, activity, Admission::Applicant{1, 0}).wait_for_turn();
    Admission::Ticket alone(admission, late_call, activity, {2, 2});
    alone.wait_for_turn();
    EXPECT_FALSE(alone.may_fit_later());

    early_call.memory(Place::kHost)->charge(bytes);
    early_call.memory(Place::kHost)->refund(bytes);
    EXPECT_EQ(alone.may_fit_later(), bytes > kMiB);
    early.reset();
    EXPECT_EQ(alone.may_fit_later(), bytes > kMiB);
  }
}

}  // namespace
}  // namespace pgp::engine
