#include "cpu/dispatch.h"

#include <gtest/gtest.h>
#include <hwy/targets.h>

namespace pgp::cpu {
namespace {

TEST(Dispatch, FindsTheInstructionSetsThatHighwayFinds) {
  constexpr int64_t kKnown = HWY_SSE4 | HWY_AVX2 | HWY_AVX3 | HWY_AVX3_DL;
  EXPECT_EQ(instruction_sets, hwy::SupportedTargets() & kKnown);
}

}  // namespace
}  // namespace pgp::cpu
