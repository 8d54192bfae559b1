// How a kernel's scores for one query relate to its exact distances.
#pragma once

#include "core/match/rows.h"

namespace pgp::match {

// A pair at exact distance d has the ideal score S = ideal(d), and the kernel's score s keeps
//   s + offset <= S + error(S).
// Correctness rests on that inequality alone. Where s is far below S, a search only takes longer.
// `max_norm` is the length of the longest quantized row.
struct Tolerance {
  double origin = 0;
  double gain = 1;
  double offset = 0;
  double relative = 0;
  double root = 0;
  double absolute = 0;
  double per_norm = 0;
  bool is_squared = false;
  bool is_usable = true;  // if not, the scores say nothing

  PGP_HOST_DEVICE double ideal(double distance) const {
    const double linear = (distance - origin) * gain;
    return is_squared ? linear * fabs(linear) : linear;
  }

  PGP_HOST_DEVICE double error(double score, double max_norm) const {
    const double size = fmin(fmax(score, 0.0), DBL_MAX);
    return relative * size + root * sqrt(size) + absolute + per_norm * max_norm;
  }

  // The highest score that a pair within `distance` can have.
  PGP_HOST_DEVICE float highest_score(double distance, double max_norm) const {
    if (!is_usable) return HUGE_VALF;
    const double score = ideal(distance);
    return round_up_to_float(score + error(score, max_norm) - offset);
  }

  // Every pair that scores above `cutoff` is farther than the result.
  PGP_HOST_DEVICE double least_distance(float cutoff, double max_norm) const {
    const double score = cutoff + offset;
    const double least = score - error(score, max_norm);
    const double linear = is_squared ? copysign(sqrt(fabs(least)), least) : least;
    return fmin(linear / gain + origin, DBL_MAX);
  }

  // A cutoff high enough that a pair with this score is expected within its least_distance().
  PGP_HOST_DEVICE float cutoff_covering(float score, double max_norm) const {
    double margin = 0;
    for (int i = 0; i < 3; ++i) margin = 2 * error(score + offset + margin, max_norm);
    return round_up_to_float(score + margin);
  }

  PGP_HOST_DEVICE static float round_up_to_float(double value) {
    if (value < -FLT_MAX) return -FLT_MAX;
    const double raised = value + fabs(value) * FLT_EPSILON + FLT_MIN;
    return raised < FLT_MAX ? static_cast<float>(raised) : HUGE_VALF;
  }
};

}  // namespace pgp::match
