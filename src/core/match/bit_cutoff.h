// What lets the kernels for bits drop nearly every pair with one multiplication and one comparison.
//
// Those kernels count the bits b that a query with q bits has in common with a row with x bits.
// Then
//
//   hamming ≤ r   if and only if   2 b − x ≥ q − r
//   jaccard ≤ r   if and only if   b (2 − r) / (1 − r) − x ≥ q
//
// Both have the form b · gain − x ≥ least. The counts and `least` are integers that a float holds,
// `gain` is rounded up, and rounding keeps order. So no row within r fails the test in floats.
#pragma once

#include "core/match/metric.h"
#include "core/match/rows.h"

namespace pgp::match {

struct BitCutoff {
  // `gain` stays below this.
  static constexpr double kLargestGain = 0x1p33;

  PGP_HOST_DEVICE static BitCutoff for_no_row() { return {2, HUGE_VALF}; }

  PGP_HOST_DEVICE static BitCutoff within(Metric metric, double radius, uint32_t query_bits) {
    constexpr double kWidest = kMaxFeatures;
    if (!(radius >= 0)) return for_no_row();
    if (metric == Metric::kHamming) {
      return {2, static_cast<float>(query_bits - floor(fmin(radius, kWidest)))};
    }
    // The radius and the distances are rounded fractions.
    const double share = 1 - (radius + 0x1p-50);
    if (share <= 2 / kLargestGain) return {2, -kWidest};
    const double gain = 1 + 1 / share;
    const auto nearest = static_cast<float>(gain);
    return {nearest < gain ? nextafterf(nearest, HUGE_VALF) : nearest,
            static_cast<float>(query_bits)};
  }

  // The cutoff for the rows that are nearer than one at `distance`.
  static BitCutoff nearer_than(Metric metric, double distance, uint32_t query_bits,
                               uint32_t width) {
    const double step = metric == Metric::kHamming ? 1 : 1 / (static_cast<double>(width) * width);
    return within(metric, distance - step, query_bits);
  }

  float gain;
  float least;
};

}  // namespace pgp::match
