#include "engine/run/device_choice.h"

#include <gtest/gtest.h>

namespace pgp::engine {
namespace {

using Advice = GpuLedger::Advice;

// How many steps run on the CPU before the advice changes; `most` if it never does.
int steps_on_cpu(GpuLedger& ledger, const Cost& cost, bool gpu_is_ready, int most = 100'000) {
  int steps = 0;
  while (steps < most && ledger.advise(cost, gpu_is_ready) == Advice::kCpu) ++steps;
  return steps;
}

TEST(GpuLedger, SmallStepsNeverStartCuda) {
  GpuLedger ledger;
  EXPECT_EQ(steps_on_cpu(ledger, {.cpu = 5e-4, .gpu = 5e-5}, false), 100'000);
}

TEST(GpuLedger, OneLargeStepWaitsForTheGpu) {
  EXPECT_EQ(GpuLedger().advise({.cpu = 3, .gpu = 0.1, .upload = 0.1}, false), Advice::kGpu);
}

TEST(GpuLedger, RepeatedStepsStartItOnceTheyHaveLostAsMuchAsThatCosts) {
  GpuLedger ledger;
  const Cost cost{.cpu = 0.013, .gpu = 0.001};
  EXPECT_EQ(steps_on_cpu(ledger, cost, false), 33);
  EXPECT_EQ(ledger.advise(cost, false), Advice::kCpuWhileGpuStarts);
  EXPECT_EQ(ledger.advise(cost, true), Advice::kGpu);
}

TEST(GpuLedger, AnUploadIsPaidOnlyByAnInputThatComesAgain) {
  const Cost cost{.cpu = 0.011, .gpu = 0.001, .upload = 0.035};
  GpuLedger ledger;
  for (int call = 0; call < 1000; ++call) {
    ledger.forget_input();
    ASSERT_EQ(ledger.advise(cost, call % 2 == 0), Advice::kCpu);
  }
  ledger.forget_input();
  EXPECT_EQ(steps_on_cpu(ledger, cost, true), 3);
}

TEST(GpuLedger, ASlowerGpuIsLeftAlone) {
  GpuLedger ledger;
  EXPECT_EQ(steps_on_cpu(ledger, {.cpu = 0.5, .gpu = 0.6}, true), 100'000);
}

}  // namespace
}  // namespace pgp::engine
