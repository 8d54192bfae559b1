#include "pg/engine/watcher.h"

#include <fcntl.h>
#include <sys/file.h>

#include <csignal>

#include "engine/client/link.h"
#include "pg/base/api.h"
#include "pg/base/guard.h"
#include "pg/engine/engine_process.h"

extern "C" {
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/latch.h"
#include "utils/guc.h"
#include "utils/wait_event.h"
}

namespace pgp::pg {
namespace {

using namespace std::chrono_literals;

// Returns whether the postmaster lives.
bool nap(std::chrono::milliseconds longest) {
  return guarded([&] {
    const int events = WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_POSTMASTER_DEATH,
                                 longest.count(), PG_WAIT_EXTENSION);
    ResetLatch(MyLatch);
    CHECK_FOR_INTERRUPTS();
    return (events & WL_POSTMASTER_DEATH) == 0;
  });
}

BackgroundWorkerHandle* start_watcher() {
  BackgroundWorker worker{};
  worker.bgw_flags = BGWORKER_SHMEM_ACCESS;
  worker.bgw_start_time = BgWorkerStart_ConsistentState;
  worker.bgw_restart_time = BGW_NEVER_RESTART;
  strlcpy(worker.bgw_name, "pg_patterns watcher", sizeof(worker.bgw_name));
  strlcpy(worker.bgw_type, "pg_patterns watcher", sizeof(worker.bgw_type));
  strlcpy(worker.bgw_library_name, "$libdir/pg_patterns", sizeof(worker.bgw_library_name));
  strlcpy(worker.bgw_function_name, "pgp_watch_engine", sizeof(worker.bgw_function_name));
  BackgroundWorkerHandle* handle = nullptr;
  return guarded([&] { return RegisterDynamicBackgroundWorker(&worker, &handle); }) ? handle
                                                                                    : nullptr;
}

bool has_stopped(BackgroundWorkerHandle* worker) {
  pid_t pid = 0;
  return guarded([&] { return GetBackgroundWorkerPid(worker, &pid); }) == BGWH_STOPPED;
}

void watch_engine() {
  EngineProcess child(engine::kSocketPath, false);
  while (!child.has_ended() && ShutdownRequestPending == 0 && nap(1min)) {
    if (ConfigReloadPending == 0) continue;
    ConfigReloadPending = 0;
    guarded([] { ProcessConfigFile(PGC_SIGHUP); });
    child.send_limits();
  }
  child.hang_up();
  for (const auto end = Clock::now() + 5s; !child.has_ended(); pg_usleep(1000)) {
    if (Clock::now() > end) child.kill();
  }
  // An engine that was killed has left its socket behind.
  const LaunchLock lock;
  if (lock.try_lock() && !engine::connect_to(engine::kSocketPath)) unlink(engine::kSocketPath);
}

}  // namespace

LaunchLock::LaunchLock()
    : folder_(open(engine::kSocketFolder, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
  if (folder_) return;
  throw Error(ErrorCode::kEngineFailed,
              concat("could not open ", engine::kSocketFolder, ": ", strerror(errno)),
              "The pg_patterns engine keeps its socket in this folder of the data directory.");
}

bool LaunchLock::try_lock() const { return flock(folder_.number(), LOCK_EX | LOCK_NB) == 0; }

bool wait_until(std::chrono::milliseconds longest, FunctionRef<bool()> condition) {
  for (const auto end = Clock::now() + longest; !condition();) {
    if (Clock::now() >= end || !nap(1ms)) return false;
  }
  return true;
}

Launch launch_watcher(FunctionRef<bool()> is_up, std::chrono::milliseconds patience) {
  // An engine that is killed as it starts says nothing of the next.
  for (int tries = 0; tries < 2; ++tries) {
    BackgroundWorkerHandle* watcher = nullptr;
    if (!wait_until(patience, [&] { return (watcher = start_watcher()) != nullptr; })) {
      return Launch::kNoSlot;
    }
    bool was_up = false;
    if (!wait_until(10s, [&] { return (was_up = is_up()) || has_stopped(watcher); })) break;
    if (was_up) return Launch::kStarted;
  }
  return Launch::kFailed;
}

#pragma GCC visibility push(default)
extern "C" void pgp_watch_engine(Datum /*argument*/) {
  pqsignal(SIGHUP, SignalHandlerForConfigReload);
  pqsignal(SIGTERM, SignalHandlerForShutdownRequest);
  pqsignal(SIGCHLD, [](int /*signal*/) { SetLatch(MyLatch); });
  BackgroundWorkerUnblockSignals();
  entry_point([] { watch_engine(); });
}
#pragma GCC visibility pop

}  // namespace pgp::pg
