#include "core/itemsets/top_rules.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

namespace pgp::itemsets {
namespace {

// This margin is above any error of a logarithm, so that what is ruled out early would have failed
// anyway.
constexpr long double kSlack = 1e-6L;
constexpr uint64_t kNoCount = uint64_t{1} << 32;

// The logarithm reaches 1e11, and sums of several must be right to 1e-7, which takes more than a
// double.
long double log_factorial(uint64_t n) {
  static const auto table = [] {
    std::array<long double, 1024> sums{};
    for (size_t i = 2; i < sums.size(); ++i) {
      sums[i] = sums[i - 1] + std::log(static_cast<long double>(i));
    }
    return sums;
  }();
  if (n < table.size()) return table[n];
  // Stirling's series.
  static const long double offset = std::log(2 * std::numbers::pi_v<long double>) / 2;
  const long double x = n;
  return (x + 0.5L) * std::log(x) - x + offset + (1 - 1 / (30 * x * x)) / (12 * x);
}

// The ways to interleave `a` things with `b` others.
long double log_ways(uint64_t a, uint64_t b) {
  return log_factorial(a + b) - log_factorial(a) - log_factorial(b);
}

// A consequent that may also be in an antecedent leaves one item less to choose from.
long double log_correction(const RuleSpace& space, size_t size) {
  const size_t items = space.antecedent_items;
  const size_t chosen = size - 1;
  const long double consequents =
      space.consequent_items - static_cast<long double>(space.on_both_sides) * chosen / items;
  return log_ways(chosen, items - chosen) + std::log(consequents * (space.max_size - 1));
}

}  // namespace

FisherTest::FisherTest(const RuleSpace& space, size_t size, double max_p)
    : log_correction_(log_correction(space, size)),
      log_max_p_(std::log(static_cast<long double>(max_p))),
      least_other_(1, kNoCount) {
  // The correction rises with the size and then falls, so it is least at one end. And a table's
  // p-value is least when the other two cells are empty: one over the ways to order these two.
  const long double correction = std::min(log_correction_, log_correction(space, space.largest));
  const long double needed = max_p < 1 ? correction - log_max_p_ - kSlack : 0;
  for (uint64_t own = 1; least_other_.back() >= own; ++own) {
    least_other_.push_back(bisect<uint64_t>(
        1, least_other_.back(), [&](uint64_t other) { return log_ways(own, other) >= needed; }));
  }
}

double FisherTest::p_value(const Contingency& table) const {
  auto [a, b, c, d] =
      std::array<uint64_t, 4>{table.both, table.only_first, table.only_second, table.neither};
  const long double log_first =
      log_correction_ + log_ways(a, b) + log_ways(c, d) - log_ways(a + c, b + d);
  if (log_first > log_max_p_ + kSlack) return 1;
  // Each more extreme table is less likely than the one before, by an ever smaller factor.
  long double sum = 1;
  for (long double term = 1; b > 0 && c > 0 && term > 1e-19L;) {
    term *= static_cast<long double>(b-- * c--) / static_cast<long double>(++a * ++d);
    sum += term;
  }
  return std::min(static_cast<double>(std::exp(log_first) * sum), 1.0);
}

uint64_t FisherTest::least_both(uint32_t neither) const {
  if (neither < least_other_.size()) return least_other_[neither];
  return bisect<size_t>(1, least_other_.size(),
                        [&](size_t both) { return least_other_[both] <= neither; });
}

}  // namespace pgp::itemsets
