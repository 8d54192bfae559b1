// A backend's links to the engine at one socket.
//
// The first link, the anchor, makes no calls. It keeps the backend's session alive while the others
// come and go: closing a link is how a call is cancelled. Nested calls each have a link.
#pragma once

#include <memory>

#include "engine/client/link.h"

namespace pgp::pg {

class LinkPool;

class PooledLink : public engine::Link {
 public:
  PooledLink(engine::Descriptor socket, LinkPool& pool, engine::SessionId session);
  ~PooledLink();

  // Returns a link that is between calls to its pool.
  static void give_back(std::unique_ptr<PooledLink> link) noexcept;

 private:
  LinkPool& pool_;
  engine::SessionId session_;
};

class LinkPool : Immovable {
 public:
  explicit LinkPool(std::string socket_path);

  const std::string& socket_path() const { return socket_path_; }

  // Null if no engine takes calls there.
  std::unique_ptr<PooledLink> acquire();
  // A new link, which shows who answers at the socket now. May be null.
  std::unique_ptr<PooledLink> dial();
  // Whether the engine that answered last is of another build than this library.
  bool is_refused() const { return is_refused_; }
  // A dying engine's links close one by one, so only a new greeting shows that it lives.
  void drop_spare() { spare_ = nullptr; }
  // Ends the session, once the links that are in use have gone.
  void disconnect() {
    spare_ = nullptr;
    anchor_ = nullptr;
  }

  // For a short job without a result that only frees memory early. Neither waits nor fails.
  template <class Job>
  void notify(const Job& job) noexcept {
    if (anchor_) (spare_ ? spare_ : anchor_)->try_send(job);
  }

 private:
  friend class PooledLink;

  std::string socket_path_;
  engine::SessionId session_;
  std::unique_ptr<PooledLink> anchor_;
  std::unique_ptr<PooledLink> spare_;
  bool is_refused_ = false;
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
