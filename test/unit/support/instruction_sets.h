#pragma once

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include "cpu/dispatch.h"

namespace pgp::test {

// Runs `check` with each instruction set that this CPU has as the best one, and with none.
template <class Check>
void for_every_instruction_set(const Check& check) {
  const int64_t all = cpu::instruction_sets;
  // The lowest bit is the best.
  for (int64_t& left = cpu::instruction_sets; left != 0; left &= left - 1) {
    SCOPED_TRACE(hwy::TargetName(left & -left));
    check();
  }
  check();
  cpu::instruction_sets = all;
}

}  // namespace pgp::test
