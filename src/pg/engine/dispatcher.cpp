#include "pg/engine/dispatcher.h"

#include <stdexcept>

#include "engine/jobs/status_jobs.h"
#include "pg/base/settings.h"

namespace pgp::pg {

Dispatcher::Dispatcher(Call& call, const RetryState& retry)
    : call_(call),
      retry_(retry),
      engine_settings_(call.settings()),
      settings_{device_settings(), std::min(cache_size_setting(), memory_limit_setting()),
                memory_limit_setting(), retry.retries},
      peer_(*call.resources().host_memory),
      outer_(std::exchange(innermost, this)) {
  call.set_threads(1);
}

Dispatcher::~Dispatcher() {
  innermost = outer_;
  // After an error too, if the link is in order: the next call then finds this one's memory free.
  end();
}

engine::Link& Dispatcher::open_link() {
  if (has_ended_) throw std::logic_error("a job was sent after the end of its call");
  if (!link_) begin(true);
  return *link_;
}

bool Dispatcher::has_lasting_engine() {
  if (!link_) begin(false);
  return link_ && !is_fall_back_;
}

size_t Dispatcher::slice_bytes() const {
  return std::min(engine::kSliceBytes, call_.available_for(workspace::kStreamedRows));
}

void Dispatcher::begin(bool may_fall_back) {
  bool is_nested = false;
  for (const Dispatcher* outer = outer_; outer != nullptr; outer = outer->outer_) {
    is_nested = is_nested || (outer->link_ && !outer->link_->has_failed());
  }
  Engines::Granted granted =
      backend().engines.acquire({may_fall_back, retry_.has_lost_engine, is_nested});
  link_ = std::move(granted.link);
  is_fall_back_ = granted.is_fall_back;
  if (!link_) return;
  // A call must not wait while one around it holds memory.
  settings_.waits_for_turn = retry_.waits_for_turn && !is_nested;
  Fault fault = call_.faults().fault;
  if (fault == Fault::kEngineCrash && retry_.has_lost_engine) fault = Fault::kNone;
  if (fault == Fault::kEveryEngineCrashes) fault = Fault::kEngineCrash;
  link_->set_listener(this);
  next_heartbeat_ = coarse_now() + engine::kHeartbeatEvery;
  link_->put(engine::Begin{engine_settings_, settings_, fault, fault_at_setting()});
}

void Dispatcher::keep_alive() noexcept {
  if (!link_ || coarse_now() < next_heartbeat_) return;
  next_heartbeat_ = coarse_now() + engine::kHeartbeatEvery;
  link_->try_send(engine::Alive{}, peer_.own_bytes());
}

void Dispatcher::end() {
  if (std::exchange(has_ended_, true)) return;
  usage_.work.add(engine::WorkReport::of(call_));
  peer_.set(0);
  // Closing the link ends the call as well.
  std::unique_ptr<PooledLink> link = std::move(link_);
  if (link && is_settled_ && link->try_send(engine::End{})) PooledLink::give_back(std::move(link));
}

void Dispatcher::abandon_all(const engine::StartOver& why) {
  for (Dispatcher* each = innermost; each != nullptr; each = each->outer_) {
    if (!each->link_) continue;
    each->link_->abandon(std::make_exception_ptr(why));
    each->peer_.set(0);
  }
}

void Dispatcher::hear(const engine::Progress& progress) {
  call_.begin_phase(progress.phase);
  call_.set_progress(progress.share);
}

void Dispatcher::hear(const engine::Warning& warning) {
  call_.warn(warning.message, warning.detail);
}

void Dispatcher::hear(const engine::Usage& usage) {
  usage_ = usage;
  peer_.set(usage.held_bytes);
}

}  // namespace pgp::pg
