// A backend's links to the engine.
//
// The first, the anchor, makes no calls. It keeps the backend's session alive while the others come
// and go: closing a link is how a call is cancelled. Nested calls each have a link.
#pragma once

#include <memory>

#include "engine/client/link.h"

namespace pgp::pg {

class PooledLink : public engine::Link {
 public:
  PooledLink(engine::Descriptor socket, engine::SessionId session);
  ~PooledLink();

  engine::SessionId session() const { return session_; }

 private:
  engine::SessionId session_;
};

class LinkPool : Immovable {
 public:
  enum class Need {
    kIfRunning,
    kStart,
    kRestart,  // after an engine has died under the call
  };

  // Null if there is no engine. If one should have started, that is logged, once.
  std::unique_ptr<PooledLink> acquire(Need need);
  // It must be between calls.
  void give_back(std::unique_ptr<PooledLink> link) noexcept;
  // For a short job without a result. Null without a session.
  engine::Link* any_free() const;

 private:
  std::unique_ptr<PooledLink> dial();
  bool open_session(Need need);
  void log_once(const char* reason);

  engine::SessionId session_ = 0;
  std::unique_ptr<PooledLink> anchor_;
  std::unique_ptr<PooledLink> spare_;
  bool is_refused_ = false;
  bool has_logged_ = false;
  Clock::time_point next_launch_;
};

// For a link that has only PostgreSQL's interrupts to look after.
class InterruptListener : public engine::Link::Listener {
 public:
  void idle() override;
};

// Shows in pg_stat_activity that the backend waits, until the end of the scope.
class WaitEvent : Immovable {
 public:
  WaitEvent();
  ~WaitEvent();
};

}  // namespace pgp::pg
