// Serves each link on a thread of its own.
#pragma once

#include <condition_variable>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>

#include "engine/jobs/messages.h"
#include "engine/protocol/channel.h"

namespace pgp::engine {

class Server : Immovable {
 public:
  // `is_outdated` says whether a newer engine should take over. A stand-in is a backend's child
  // that serves the whole server while no watcher can start.
  Server(const Limits& limits, std::function<bool()> is_outdated, bool is_stand_in = false);
  // Hangs up on all links, and waits for their threads.
  ~Server();

  void set_limits(const Limits& limits);
  void serve(Descriptor socket);

  // Whether the engine has stopped taking links, because it is outdated or only a new process can
  // use the GPU. Backends then leave after their present calls.
  bool is_retired();
  // From now on the engine retires as soon as no call is running.
  void retire_when_idle() { retires_when_idle_ = true; }
  // Frees what no call will: the copies of dropped indexes, and GPU memory that is no longer used.
  void tidy();
  bool has_links();
  bool is_idle() { return runner_.admission.empty(); }

 private:
  // A session lasts as long as one of its links.
  std::shared_ptr<Session> join(SessionId id, Channel& link);
  void converse(Channel& channel);

  Runner runner_;
  bool is_stand_in_;
  std::function<bool()> is_outdated_;
  std::mutex mutex_;
  std::condition_variable link_ended_;
  std::list<Channel> links_;
  std::map<SessionId, std::weak_ptr<Session>> sessions_;
  // The first link of each session makes no calls. Its end tells the backend that we have retired.
  std::list<Channel*> anchors_;
  std::atomic<bool> retires_when_idle_ = false;
  bool is_retired_ = false;
};

}  // namespace pgp::engine
