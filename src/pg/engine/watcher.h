// The watcher: a background worker whose child is the server's engine.
//
// The postmaster restarts the server when a worker crashes, since a worker is attached to shared
// memory. The engine is not, and may die alone.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <optional>
#include <string>

#include "core/base/basics.h"
#include "core/base/function_ref.h"
#include "engine/jobs/messages.h"
#include "engine/protocol/descriptor.h"

namespace pgp::pg {

// An engine as a child of this process, which is the watcher or a backend.

// Opens the engine's program that lies beside this library. Should `make install` replace both,
// this process can still start the engine that fits the library it has loaded.
void open_engine_program();
bool is_engine_program_replaced();

class EngineProcess : Immovable {
 public:
  // See engine/main.cpp for the arguments. Throws 58000.
  EngineProcess(const std::string& socket_path, bool is_stand_in);

  bool is_stand_in() const { return is_stand_in_; }
  // Passes on the server's limits, if they have changed.
  void send_limits();
  // Tells the engine to end, as does the end of this process.
  void hang_up() { lifeline_ = {}; }
  void kill() const;
  // Never waits. An end that was not orderly is logged.
  bool has_ended();

 private:
  bool is_stand_in_;
  engine::Descriptor lifeline_;
  std::optional<engine::Limits> sent_;
  pid_t pid_ = 0;  // 0 once it has ended
};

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
