// What the calls of one backend share: its memory budget, and its way to an engine.
//
// Calls normally run in the server's engine, which a watcher has started. If no watcher can start,
// a backend starts that engine as its own child. This stand-in serves the other connections too, so
// that one set of limits holds for all, and retires when a watcher's engine takes its socket.
//
// A private engine is a child that serves one connection. It is for pg_patterns.engine = local, and
// for a connection whose library is older than the installed engine.
#pragma once

#include <list>

#include "core/exec/resources.h"
#include "pg/engine/link_pool.h"
#include "pg/engine/watcher.h"

namespace pgp::pg {

class Engines : Immovable {
 public:
  struct Request {
    bool may_fall_back = true;  // to a stand-in, or to a private engine that was not asked for
    bool has_lost_engine = false;
    bool is_nested = false;  // so that other links of this backend are in use
  };
  struct Granted {
    std::unique_ptr<PooledLink> link;  // null only if a fall-back was needed and not allowed
    bool is_fall_back = false;
  };

  Engines();

  // Starts an engine if need be, and logs any fall-back. Throws 58000 if none starts.
  Granted acquire(const Request& request);
  // Null if the engine that this connection's calls would use does not run.
  std::unique_ptr<PooledLink> acquire_if_running();
  // Whether parallel workers would find the engine of this connection's calls.
  bool is_open_to_workers() const;
  void end_private_engine();

  // As in LinkPool, so it may be called during an abort.
  template <class Job>
  void notify(const Job& job) noexcept {
    shared_.notify(job);
    private_.notify(job);
  }

 private:
  Launch launch_shared(const Request& request, bool has_stand_in);
  void start_child(LinkPool& pool, bool is_stand_in);
  std::unique_ptr<PooledLink> acquire_private();

  LinkPool shared_;
  LinkPool private_;
  std::list<EngineProcess> children_;  // until they are reaped
  bool has_fallen_back_ = false;       // in the last call
  Clock::time_point next_launch_;
};

struct Backend : Immovable {
  // A backend's calls have one thread each, so the pool in here never starts any.
  Resources resources;
  Engines engines;
};

// Made at its first use, which must come after the fork.
Backend& backend();
bool has_backend();

}  // namespace pgp::pg
