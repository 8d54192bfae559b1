#include "engine/run/runner.h"

namespace pgp::engine {

uint64_t SharedDrafts::add(const std::shared_ptr<Draft>& draft) {
  const std::lock_guard lock(mutex_);
  std::erase_if(drafts_, [](const auto& entry) { return entry.second.expired(); });
  drafts_.emplace(++last_ticket_, draft);
  return last_ticket_;
}

std::shared_ptr<Draft> SharedDrafts::find(uint64_t ticket) {
  const std::lock_guard lock(mutex_);
  const auto found = drafts_.find(ticket);
  return found != drafts_.end() ? found->second.lock() : nullptr;
}

Runner::Runner() {
  resources.host_memory->set_evictor(&store);
  resources.gpu_memory->set_evictor(&store);
}

Runner::~Runner() {
  resources.host_memory->set_evictor(nullptr);
  resources.gpu_memory->set_evictor(nullptr);
}

Session::~Session() {
  runner_.store.end_session(id_);
  if (has_called_) --runner_.sessions;
}

void Session::count_call() {
  ++runner_.calls;
  if (!has_called_.exchange(true)) ++runner_.sessions;
}

}  // namespace pgp::engine
