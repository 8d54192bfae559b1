#include "engine/run/admission.h"

#include <optional>

#include "engine/run/task.h"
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

// One resident input, which cannot go while a call uses it.
struct OneInput : MemoryBudget::Reserve {
  explicit OneInput(MemoryBudget& budget) : memory(budget) {
    memory.set_reserve(this);
    memory.charge(8 * kMiB);
  }
  bool give_up_one(Place place) override {
    const size_t bytes = spare_bytes(place);
    memory.refund(bytes);
    return bytes > 0;
  }
  size_t spare_bytes(Place /*place*/) override { return is_in_use ? 0 : memory.used(); }

  MemoryBudget& memory;
  bool is_in_use = false;
};

TEST(Admission, ALoweredLimitHoldsAtOnceOrWhenTheCallEnds) {
  for (const Place place : {Place::kHost, Place::kGpu}) {
    for (const bool is_in_use : {false, true}) {
      Runner runner(MemoryBudget::Owner::kEngine);
      OneInput input(runner.resources.memory(place));
      Session session(runner, 1);
      test::TestCall call;
      {
        const Task task(session, call, {});
        input.is_in_use = is_in_use;
        runner.admission.set_limit(kMiB, false);
        runner.gpu.set_memory_limit(kMiB);
        EXPECT_EQ(input.memory.used(), is_in_use ? 8 * kMiB : 0);
        input.is_in_use = false;
      }
      EXPECT_EQ(input.memory.used(), 0);
    }
  }
}

}  // namespace
}  // namespace pgp::engine
