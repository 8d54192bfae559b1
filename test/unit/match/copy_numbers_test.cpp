#include "cpu/copy_numbers.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <vector>

#include "support/instruction_sets.h"

namespace pgp::cpu {
namespace {

// The source is misaligned, and the number after the last must stay as it is.
template <class T>
void expect_copy_and_facts(const std::vector<T>& numbers) {
  const size_t bytes = numbers.size() * sizeof(T);
  std::vector<char> source(bytes + 1);
  std::memcpy(&source[1], numbers.data(), bytes);
  std::vector<T> copy(numbers.size() + 1, 7);
  const NumberSummary summary = copy_numbers(copy.data(), &source[1], numbers.size());
  EXPECT_EQ(std::memcmp(copy.data(), numbers.data(), bytes), 0);
  EXPECT_EQ(copy.back(), 7);
  EXPECT_EQ(summary.all_finite, std::ranges::all_of(numbers, [](T x) { return std::isfinite(x); }));
  EXPECT_EQ(summary.all_zero, std::ranges::all_of(numbers, [](T x) { return x == 0; }));
  EXPECT_EQ(summary.may_be_negative,
            std::ranges::any_of(numbers, [](T x) { return std::signbit(x); }));
}

template <class T>
void try_odd_numbers_in_every_place() {
  using Limits = std::numeric_limits<T>;
  for (const T odd : {T{0}, -T{0}, T{-1}, Limits::denorm_min(), Limits::max(), Limits::infinity(),
                      -Limits::infinity(), Limits::quiet_NaN()}) {
    for (size_t count = 1; count <= 35; ++count) {
      for (size_t position = 0; position < count; ++position) {
        std::vector<T> numbers(count);
        numbers[position] = odd;
        expect_copy_and_facts(numbers);
      }
    }
  }
}

TEST(CopyNumbers, NoticesAnOddNumberInAnyPlace) {
  pgp::test::for_every_instruction_set([] {
    try_odd_numbers_in_every_place<float>();
    try_odd_numbers_in_every_place<double>();
  });
}

}  // namespace
}  // namespace pgp::cpu
