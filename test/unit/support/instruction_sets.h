#pragma once

#include <gtest/gtest.h>
#include <hwy/targets.h>

namespace pgp::test {

// Runs `check` with each instruction set that this CPU has as the best one.
template <class Check>
void for_every_instruction_set(const Check& check) {
  for (int64_t left = hwy::SupportedTargets(); left != 0; left &= left - 1) {
    SCOPED_TRACE(hwy::TargetName(left & -left));
    // The best of these for which there is code runs.
    hwy::SetSupportedTargetsForTest(left);
    check();
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace pgp::test
