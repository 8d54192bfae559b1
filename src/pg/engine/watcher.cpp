#include "pg/engine/watcher.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/file.h>
#include <sys/wait.h>

#include <csignal>

#include "engine/client/link.h"
#include "pg/base/api.h"
#include "pg/base/guard.h"
#include "pg/base/settings.h"

extern "C" {
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/latch.h"
#include "utils/guc.h"
#include "utils/wait_event.h"
}

namespace pgp::pg {
namespace {

using engine::Descriptor;
using namespace std::chrono_literals;

// Whoever starts an engine, or clears up after one, holds this lock.
class FolderLock {
 public:
  bool try_lock() const { return flock(folder_.number(), LOCK_EX | LOCK_NB) == 0; }
  bool exists() const { return static_cast<bool>(folder_); }

 private:
  Descriptor folder_{open(engine::kSocketFolder, O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
};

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

// Returns whether `condition` came true in time.
bool wait_until(std::chrono::milliseconds longest, FunctionRef<bool()> condition) {
  for (const auto end = Clock::now() + longest; !condition();) {
    if (Clock::now() >= end || !nap(1ms)) return false;
  }
  return true;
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

std::string engine_path() {
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(&engine_path), &library);
  const std::string_view path = library.dli_fname;
  return concat(path.substr(0, path.rfind('/')), "/pg_patterns_engine");
}

// It gets a process group of its own, since the postmaster signals the whole of the watcher's.
pid_t spawn_engine(const Descriptor& input) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, input.number(), STDIN_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  std::string path = engine_path();
  const std::array<char*, 2> arguments{path.data(), nullptr};
  pid_t pid = 0;
  const int error = posix_spawn(&pid, path.c_str(), &files, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error == 0) return pid;
  throw Error(ErrorCode::kEngineFailed, concat("could not start ", path, ": ", strerror(error)));
}

void send_limits(const Descriptor& lifeline) {
  const std::string line = engine_limits().line();
  // If this fails, the engine has died or hangs.
  [[maybe_unused]] const ssize_t written = write(lifeline.number(), line.data(), line.size());
}

void watch_engine() {
  std::array<int, 2> ends{-1, -1};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw std::system_error(errno, std::system_category());
  Descriptor lifeline(ends[1]);
  const pid_t pid = spawn_engine(Descriptor(ends[0]));
  fcntl(lifeline.number(), F_SETFL, O_NONBLOCK);
  send_limits(lifeline);

  int status = 0;
  bool has_ended = false;
  const auto reap = [&] { return has_ended = has_ended || waitpid(pid, &status, WNOHANG) == pid; };
  while (!reap() && ShutdownRequestPending == 0 && nap(1min)) {
    if (ConfigReloadPending == 0) continue;
    ConfigReloadPending = 0;
    guarded([] { ProcessConfigFile(PGC_SIGHUP); });
    send_limits(lifeline);
  }
  lifeline = {};
  for (const auto end = Clock::now() + 5s; !reap(); pg_usleep(1000)) {
    if (Clock::now() > end) kill(pid, SIGKILL);
  }
  if (status == 0) return;
  guarded([&] {
    ereport(LOG, errmsg("the pg_patterns engine (PID %d) ended", pid),
            WIFSIGNALED(status) ? errdetail("It got signal %d.", WTERMSIG(status))
                                : errdetail("Its status was %d.", WEXITSTATUS(status)));
  });
  const FolderLock lock;
  if (lock.try_lock() && !engine::connect_to(engine::kSocketPath)) unlink(engine::kSocketPath);
}

}  // namespace

Launch launch_engine(FunctionRef<bool()> connect, std::chrono::milliseconds patience) {
  bool is_connected = false;
  const auto connects = [&] { return is_connected = is_connected || connect(); };
  const FolderLock lock;
  if (!lock.exists() || !wait_until(15s, [&] { return lock.try_lock() || connects(); })) {
    return Launch::kFailed;
  }
  // One that is killed as it starts says nothing of the next.
  for (int tries = 0; tries < 2 && !connects(); ++tries) {
    BackgroundWorkerHandle* watcher = nullptr;
    if (!wait_until(patience, [&] { return (watcher = start_watcher()) != nullptr; })) {
      return Launch::kNoSlot;
    }
    if (!wait_until(10s, [&] { return connects() || has_stopped(watcher); })) break;
  }
  return connects() ? Launch::kConnected : Launch::kFailed;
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
