#include <hwy/targets.h>

#include "itemsets/fixtures.h"

namespace pgp::test {
namespace {

TEST(BitKernels, AgreeWithBruteForceOnEveryInstructionSet) {
  for (int64_t left = hwy::SupportedTargets(); left != 0; left &= left - 1) {
    SCOPED_TRACE(hwy::TargetName(left & -left));
    // The best of these for which there is code runs.
    hwy::SetSupportedTargetsForTest(left);
    expect_same_as_brute_force({.overrides = {.always_narrow = true}}, 7);
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace
}  // namespace pgp::test
