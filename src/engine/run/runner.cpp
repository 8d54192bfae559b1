#include "engine/run/runner.h"

namespace pgp::engine {

uint64_t SharedBuilders::add(const std::shared_ptr<Builder>& builder) {
  const std::lock_guard lock(mutex_);
  std::erase_if(builders_, [](const auto& entry) { return entry.second.expired(); });
  builders_.emplace(++last_ticket_, builder);
  return last_ticket_;
}

std::shared_ptr<Builder> SharedBuilders::find(uint64_t ticket) {
  const std::lock_guard lock(mutex_);
  const auto found = builders_.find(ticket);
  return found != builders_.end() ? found->second.lock() : nullptr;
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
