#include "engine/server/server.h"

#include "core/exec/machine.h"
#include "engine/protocol/build_id.h"
#include "engine/server/conversation.h"

namespace pgp::engine {

Server::Server(const Limits& limits, std::function<bool()> is_outdated, bool is_stand_in)
    : is_stand_in_(is_stand_in), is_outdated_(std::move(is_outdated)) {
  set_limits(limits);
}

Server::~Server() {
  std::unique_lock lock(mutex_);
  for (Channel& link : links_) link.shut_down();
  link_ended_.wait(lock, [&] { return links_.empty(); });
}

void Server::set_limits(const Limits& limits) {
  runner_.resources.host_memory->set_limit(limits.host_bytes);
  runner_.resources.host_memory->shrink_to_limit();
  runner_.gpus.set_memory_limit(limits.gpu_bytes);
}

void Server::serve(Descriptor socket) {
  const std::lock_guard lock(mutex_);
  const auto link = links_.emplace(links_.end(), std::move(socket));
  std::thread thread = start_thread([this, link] {
    try {
      converse(*link);
    } catch (const std::exception&) {
      // Hanging up is all that is left to do, and the backend takes it from there.
    }
    const std::lock_guard ending(mutex_);
    anchors_.remove(&*link);
    links_.erase(link);
    link_ended_.notify_all();
  });
  if (thread.joinable()) {
    thread.detach();
  } else {
    links_.erase(link);
  }
}

bool Server::has_links() {
  const std::lock_guard lock(mutex_);
  return !links_.empty();
}

bool Server::is_retired() {
  const std::lock_guard lock(mutex_);
  if (is_retired_) return true;
  // If all sessions have ended, PostgreSQL may have restarted, after which no input is valid.
  const bool is_done = retires_when_idle_ && (anchors_.empty() || is_idle());
  if (!is_done && !runner_.gpus.is_any_lost() && !is_outdated_()) return false;
  for (Channel* anchor : anchors_) anchor->shut_down();
  return is_retired_ = true;
}

void Server::converse(Channel& channel) {
  const auto hello = channel.next<Hello>();
  require(hello.magic == Hello::kMagic);
  if (const bool retired = is_retired(); retired || hello.build != kBuildId) {
    channel.put(retired ? Verdict::kRetired : Verdict::kRefused);
    return channel.end_output();
  }
  std::shared_ptr<Session> session = join(channel.next<SessionId>(), channel);
  channel.put(Verdict::kWelcome, is_stand_in_);
  channel.write_new_ring();
  const std::optional<Failure> failure =
      Conversation(channel, *session, [this] { is_retired(); }).run();
  session = nullptr;
  if (!failure) return;
  channel.put(Reply::kFailure, *failure);
  channel.end_output();
}

std::shared_ptr<Session> Server::join(SessionId id, Channel& link) {
  require(id != 0);
  const std::lock_guard lock(mutex_);
  std::erase_if(sessions_, [](const auto& entry) { return entry.second.expired(); });
  std::shared_ptr<Session> session = sessions_[id].lock();
  if (session) return session;
  if (is_retired_) throw Closed();
  sessions_[id] = session = std::make_shared<Session>(runner_, id);
  anchors_.push_back(&link);
  return session;
}

}  // namespace pgp::engine
