#include "itemsets/fixtures.h"
#include "support/instruction_sets.h"

namespace pgp::test {
namespace {

TEST(BitKernels, AgreeWithBruteForceOnEveryInstructionSet) {
  for_every_instruction_set(
      [] { expect_same_as_brute_force({.overrides = {.always_narrow = true}}, 7); });
}

}  // namespace
}  // namespace pgp::test
