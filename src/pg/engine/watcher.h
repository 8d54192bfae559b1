// The watcher: a background worker whose child is the server's engine.
//
// The postmaster restarts the server when a worker crashes, since a worker is attached to shared
// memory. The engine is not, and may die alone.
#pragma once

#include <chrono>

#include "core/base/function_ref.h"
#include "engine/protocol/descriptor.h"

namespace pgp::pg {

// Whoever starts an engine at the server's socket, or clears up after one, holds this lock.
class LaunchLock {
 public:
  LaunchLock();
  bool try_lock() const;

 private:
  engine::Descriptor folder_;
};

// Returns whether `condition` came true in time. The wait can be cancelled.
bool wait_until(std::chrono::milliseconds longest, FunctionRef<bool()> condition);

enum class Launch { kStarted, kNoSlot, kFailed };

// Waits up to `patience` for a worker's slot, and then until is_up(). Needs the LaunchLock.
Launch launch_watcher(FunctionRef<bool()> is_up, std::chrono::milliseconds patience);

}  // namespace pgp::pg
