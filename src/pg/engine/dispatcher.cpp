#include "pg/engine/dispatcher.h"

#include <cassert>

#include "engine/jobs/status_jobs.h"
#include "pg/base/settings.h"

namespace pgp::pg {

Dispatcher::Dispatcher(Call& call, const Setbacks& setbacks)
    : call_(call),
      setbacks_(setbacks),
      call_settings_(call.settings()),
      settings_{device_settings(), std::min(cache_size_setting(), memory_limit_setting()),
                memory_limit_setting(), setbacks.gave_way},
      peer_(*call.resources().host_memory),
      outer_(std::exchange(innermost, this)) {
  if (engine_is_shared()) call.set_threads(1);
}

Dispatcher::~Dispatcher() {
  innermost = outer_;
  if (has_own_threads_ && outer_ == nullptr) call_.resources().threads.shut_down();
  // After an error too, if the link is in order: the next call then finds this one's memory free.
  end();
}

bool Dispatcher::is_shared() {
  assert(!has_ended_);
  if (!link_ && !task_) begin();
  return has_link();
}

size_t Dispatcher::slice_bytes() const {
  return link_ ? std::min(engine::kSliceBytes, call_.room_for(workspace::kStreamedRows)) : SIZE_MAX;
}

void Dispatcher::use_own_threads() {
  has_own_threads_ = engine_is_shared();
  call_.set_threads(call_settings_.threads);
}

void Dispatcher::begin() {
  LinkPool& links = backend().links;
  if (engine_is_shared()) {
    link_ =
        links.acquire(setbacks_.lost_engine ? LinkPool::Need::kRestart : LinkPool::Need::kStart);
    // What has killed an engine might kill the backend, and the server with it.
    if (!link_ && setbacks_.lost_engine) throw engine::StartOver();
  }
  const engine::DeviceSettings& device = settings_.device;
  if (link_ && device.device != engine::DeviceSetting::kCpu &&
      device.cuda_device != link_->cuda_device()) {
    links.give_back(std::move(link_));
  }
  if (link_) return begin_in_engine();
  call_.set_threads(call_settings_.threads);
  backend().runner.gpu.set_memory_limit(device.gpu_memory_limit);
  task_.emplace(backend().session, call_, settings_).begin();
}

void Dispatcher::begin_in_engine() {
  for (const Dispatcher* outer = outer_; outer != nullptr; outer = outer->outer_) {
    settings_.is_nested = settings_.is_nested || (outer->link_ && !outer->link_->has_failed());
  }
  // What earlier local calls kept would count against this one.
  backend().runner.store.trim(backend().session.id(), 0);
  Fault fault = call_.faults().fault;
  if (fault == Fault::kEngineCrash && setbacks_.lost_engine) fault = Fault::kNone;
  if (fault == Fault::kEveryEngineCrashes) fault = Fault::kEngineCrash;
  link_->set_listener(this);
  next_heartbeat_ = coarse_now() + engine::kHeartbeatEvery;
  link_->put(engine::Begin{call_settings_, settings_, fault, fault_at_setting()});
}

void Dispatcher::keep_alive() noexcept {
  if (!link_ || coarse_now() < next_heartbeat_ || link_->is_busy() || link_->has_failed()) return;
  next_heartbeat_ = coarse_now() + engine::kHeartbeatEvery;
  link_->set_listener(nullptr);
  try {
    link_->send(engine::Alive{}, peer_.own_bytes());
  } catch (const std::exception&) {
    // The link throws it again at the next job, where the call can start over.
  }
  link_->set_listener(this);
}

void Dispatcher::end() {
  if (std::exchange(has_ended_, true)) return;
  // A local task works on the call itself, and so reports the backend's own work too.
  usage_.work.add(task_ ? task_->report() : engine::report_of(call_));
  task_.reset();
  peer_.set(0);
  std::unique_ptr<PooledLink> link = std::move(link_);
  if (!link || !is_settled_) return;
  link->set_listener(nullptr);
  try {
    link->send(engine::End{});
    backend().links.give_back(std::move(link));
  } catch (const std::exception&) {
    // Closing the link ends the call as well.
  }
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
