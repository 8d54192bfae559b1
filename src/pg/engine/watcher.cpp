#include "pg/engine/watcher.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/file.h>
#include <sys/wait.h>

#include <csignal>
#include <filesystem>

#include "core/base/error.h"
#include "engine/client/link.h"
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

int program_file = -1;
int program_error = 0;

std::string installed_program() {
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(&installed_program), &library);
  return std::filesystem::path(library.dli_fname).replace_filename("pg_patterns_engine");
}

std::string opened_program() { return concat("/proc/self/fd/", program_file); }

// The engine gets a process group of its own, since PostgreSQL signals the whole of its parent's.
// Returns an errno.
int spawn(pid_t& pid, const engine::Descriptor& input, char* const* arguments) {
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
  const int error =
      posix_spawn(&pid, opened_program().c_str(), &files, &attributes, arguments, environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  return error;
}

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

void open_engine_program() {
  program_file = open(installed_program().c_str(), O_PATH | O_CLOEXEC);
  program_error = program_file < 0 ? errno : 0;
}

bool is_engine_program_replaced() {
  std::error_code error;
  return !std::filesystem::equivalent(installed_program(), opened_program(), error);
}

EngineProcess::EngineProcess(const std::string& socket_path, bool is_stand_in)
    : is_stand_in_(is_stand_in) {
  std::string program = installed_program();
  std::string path = socket_path;
  std::string role = "stand-in";
  const std::array<char*, 4> arguments{program.data(), path.data(),
                                       is_stand_in ? role.data() : nullptr, nullptr};
  std::array<int, 2> ends{-1, -1};
  int error = pipe2(ends.data(), O_CLOEXEC) != 0 ? errno : program_error;
  const engine::Descriptor input(ends[0]);
  lifeline_ = engine::Descriptor(ends[1]);
  if (error == 0) error = spawn(pid_, input, arguments.data());
  if (error != 0) {
    throw Error(ErrorCode::kEngineFailed,
                concat("could not start ", program, ": ", strerror(error)),
                "Check that pg_patterns is installed whole, and then reconnect.");
  }
  fcntl(lifeline_.number(), F_SETFL, O_NONBLOCK);
  send_limits();
}

void EngineProcess::send_limits() {
  const engine::Limits limits = engine_limits();
  if (!lifeline_ || sent_ == limits) return;
  const std::string line = limits.line();
  // If this fails, the engine has died or hangs.
  if (write(lifeline_.number(), line.data(), line.size()) > 0) sent_ = limits;
}

void EngineProcess::kill() const {
  if (pid_ != 0) ::kill(pid_, SIGKILL);
}

bool EngineProcess::has_ended() {
  int status = 0;
  if (pid_ == 0 || waitpid(pid_, &status, WNOHANG) == 0) return pid_ == 0;
  const pid_t pid = std::exchange(pid_, 0);
  if (status == 0) return true;
  guarded([&] {
    ereport(LOG, errmsg("the pg_patterns engine (PID %d) ended", pid),
            WIFSIGNALED(status) ? errdetail("It got signal %d.", WTERMSIG(status))
                                : errdetail("Its status was %d.", WEXITSTATUS(status)),
            errhidestmt(true), errhidecontext(true));
  });
  return true;
}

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
  pqsignal(SIGCHLD, [](auto... /*signal*/) { SetLatch(MyLatch); });
  BackgroundWorkerUnblockSignals();
  entry_point([] { watch_engine(); });
}
#pragma GCC visibility pop

}  // namespace pgp::pg
