#pragma once

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include "cpu/dispatch.h"
#include "cpu/prune/byte_tests.h"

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

// The same, and with each way in which an instruction set can multiply bytes.
template <class Check>
void for_every_byte_product(const Check& check) {
  constexpr size_t kManyQuads = 64;
  unsigned& left = cpu::prune::byte_products();
  const unsigned all = left;
  for_every_instruction_set([&] {
    for (unsigned used = all | 1; used != cpu::prune::kWidening; left &= ~used) {
      used = cpu::prune::byte_product_for(kManyQuads);
      SCOPED_TRACE(testing::Message() << "byte product " << used);
      check();
    }
  });
  left = all;
}

inline bool multiplies_bytes() { return cpu::prune::byte_product_for(1) != cpu::prune::kWidening; }

}  // namespace pgp::test
