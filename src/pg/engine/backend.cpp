#include "pg/engine/backend.h"

#include "pg/base/guard.h"
#include "pg/base/settings.h"

extern "C" {
#include "access/parallel.h"
#include "storage/proc.h"
}

namespace pgp::pg {
namespace {

using namespace std::chrono_literals;

// Never destroyed, since a query may end while the process exits.
Backend* instance = nullptr;

// A parallel worker uses its leader's.
std::string private_socket_path() {
  const int owner = IsParallelWorker() ? MyProc->lockGroupLeader->pid : MyProcPid;
  return concat(engine::kSocketFolder, "/pg_patterns.", owner, ".sock");
}

void log_fall_back(const char* instead, const char* reason) {
  guarded([&] {
    ereport(LOG, errmsg("pg_patterns has no shared engine, so this call %s", instead),
            errdetail_internal("%s", reason), errhidestmt(true), errhidecontext(true));
  });
}

[[noreturn]] void throw_no_engine() {
  throw Error(ErrorCode::kEngineFailed, "the pg_patterns engine could not be started",
              "The server's log says why. If pg_patterns was just installed anew, reconnect.");
}

}  // namespace

Engines::Engines() : shared_(engine::kSocketPath), private_(private_socket_path()) {}

void Engines::start_child(LinkPool& pool, bool is_stand_in) {
  EngineProcess& child = children_.emplace_back(pool.socket_path(), is_stand_in);
  if (!wait_until(10s, [&] { return pool.dial() || pool.is_refused() || child.has_ended(); }) ||
      pool.is_refused()) {
    child.hang_up();
  }
}

Launch Engines::launch_shared(const Request& request, bool has_stand_in) {
  bool answers = false;
  const auto is_watched = [&] {
    const std::unique_ptr<PooledLink> link = shared_.dial();
    answers = link || shared_.is_refused();
    return answers && !(link && link->is_to_stand_in());
  };
  const LaunchLock lock;
  // Whoever has the lock is starting an engine already.
  if (!wait_until(15s, [&] { return lock.try_lock() || (!has_stand_in && is_watched()); })) {
    return Launch::kFailed;
  }
  Launch launch = is_watched() ? Launch::kStarted : Launch::kFailed;
  if (launch == Launch::kFailed && (request.has_lost_engine || Clock::now() >= next_launch_)) {
    // A dead engine's watcher, or a parallel query, may be about to free a slot.
    const bool is_hopeless = answers || has_fallen_back_ || max_worker_processes == 0;
    launch = launch_watcher(is_watched, is_hopeless ? 0ms : request.has_lost_engine ? 5s : 200ms);
    if (launch == Launch::kFailed) next_launch_ = Clock::now() + 10s;
  }
  if (launch == Launch::kStarted) {
    shared_.disconnect();
  } else if (!answers && request.may_fall_back && !is_engine_program_replaced()) {
    start_child(shared_, true);
  }
  return launch;
}

std::unique_ptr<PooledLink> Engines::acquire_private() {
  if (std::unique_ptr<PooledLink> link = private_.acquire()) return link;
  end_private_engine();
  start_child(private_, false);
  std::unique_ptr<PooledLink> link = private_.acquire();
  if (!link) throw_no_engine();
  guarded([] {
    ereport(LOG, errmsg("pg_patterns has started a private engine for this connection"),
            errhidestmt(true), errhidecontext(true));
  });
  return link;
}

Engines::Granted Engines::acquire(const Request& request) {
  children_.remove_if([](EngineProcess& child) { return child.has_ended(); });
  for (EngineProcess& child : children_) child.send_limits();
  if (request.has_lost_engine) {
    shared_.drop_spare();
    private_.drop_spare();
  }
  if (engine_is_local()) return {acquire_private()};

  std::unique_ptr<PooledLink> link = shared_.acquire();
  const auto is_settled = [&] { return link ? !link->is_to_stand_in() : shared_.is_refused(); };
  Launch launch = Launch::kStarted;
  // An engine that dies as it starts says nothing of the next.
  for (int tries = 0; !is_settled() && launch == Launch::kStarted && tries < 3; ++tries) {
    launch = launch_shared(request, link != nullptr);
    if (launch == Launch::kStarted || !link) link = shared_.acquire();
  }
  if (link && !request.is_nested) end_private_engine();
  has_fallen_back_ = !link || link->is_to_stand_in();
  if (!has_fallen_back_) return {std::move(link)};

  log_fall_back(request.may_fall_back ? "runs in an engine that a connection has started"
                                      : "reads the pages of the index",
                shared_.is_refused()
                    ? "The installed engine is of another version than the library "
                      "that this connection has loaded."
                : launch == Launch::kNoSlot ? "All of max_worker_processes are in use."
                                            : "The watcher could not start it.");
  if (!request.may_fall_back) {
    if (link) PooledLink::give_back(std::move(link));
    return {};
  }
  // Only an administrator's install may lead to a private engine, which has limits of its own.
  if (!link && !shared_.is_refused() && !is_engine_program_replaced()) throw_no_engine();
  return {link ? std::move(link) : acquire_private(), true};
}

std::unique_ptr<PooledLink> Engines::acquire_if_running() {
  std::unique_ptr<PooledLink> link = engine_is_local() ? nullptr : shared_.acquire();
  return link || !(engine_is_local() || has_fallen_back_) ? std::move(link) : private_.acquire();
}

// A worker loads the library that is installed now, which cannot talk to an older engine.
bool Engines::is_open_to_workers() const {
  return !(has_fallen_back_ || engine_is_local()) || !is_engine_program_replaced();
}

void Engines::end_private_engine() {
  private_.disconnect();
  for (EngineProcess& child : children_) {
    if (!child.is_stand_in()) child.hang_up();
  }
}

Backend& backend() {
  if (instance == nullptr) instance = new Backend;
  return *instance;
}

bool has_backend() { return instance != nullptr; }

}  // namespace pgp::pg
