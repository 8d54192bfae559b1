#pragma once

#include <chrono>
#include <ctime>

namespace pgp {

using Clock = std::chrono::steady_clock;

// A time up to a few milliseconds behind Clock::now(), and cheap enough for every check.
inline Clock::time_point coarse_now() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return Clock::time_point(std::chrono::seconds(now.tv_sec) +
                           std::chrono::nanoseconds(now.tv_nsec));
}

}  // namespace pgp
