// Whether a call is making progress. A call that is not may be waiting for a lock that PostgreSQL
// knows of and the engine does not, so nothing in the engine may wait for that call without a
// bound.
#pragma once

#include <atomic>
#include <chrono>

#include "core/base/clock.h"

namespace pgp::engine {

// A backend that is reading or writing rows says so this often.
inline constexpr std::chrono::milliseconds kHeartbeatEvery{250};
// After this long without a message, a backend counts as stalled.
inline constexpr std::chrono::milliseconds kStalledAfter{1000};

// Any thread may use an Activity.
class Activity {
 public:
  void resume() { idle_since_ = Clock::time_point::max(); }
  // The call is idle until the backend's next request.
  void pause() { idle_since_ = Clock::now(); }

  bool has_been_idle_for(Clock::duration time) const {
    return idle_since_.load() <= Clock::now() - time;
  }

 private:
  std::atomic<Clock::time_point> idle_since_ = Clock::time_point::max();
};

}  // namespace pgp::engine
