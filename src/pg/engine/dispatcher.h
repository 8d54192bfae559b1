// Sends one call's jobs to the engine.
#pragma once

#include "pg/engine/backend.h"

namespace pgp::pg {

// What has happened to a call before its present attempt.
struct RetryState {
  unsigned retries = 0;  // after aborts
  bool waits_for_turn = false;
  bool has_lost_engine = false;
};

// Nothing happens until the first job. Any job may throw engine::StartOver.
class Dispatcher : engine::Link::Listener, Immovable {
 public:
  Dispatcher(Call& call, const RetryState& retry);
  ~Dispatcher() override;

  // A job without a result may still be running when this returns.
  template <class Job>
  engine::ResultOf<Job> run(const Job& job) {
    engine::Link& link = open_link();
    const WaitEvent waiting;
    is_settled_ = false;
    link.send(job, peer_.own_bytes());
    next_heartbeat_ = coarse_now() + engine::kHeartbeatEvery;
    if constexpr (!std::is_void_v<engine::ResultOf<Job>>) {
      engine::ResultOf<Job> result = link.receive<Job>();
      is_settled_ = true;
      return result;
    }
  }

  // For a short job without a result, which then goes out with the next.
  template <class Job>
  void queue(const Job& job) {
    open_link().put(job, peer_.own_bytes());
  }

  // Whether the jobs run in an engine that lasts, and so is worth loading an index's copy into.
  bool has_lasting_engine();
  // How many bytes of decoded rows to gather for each job that appends them.
  size_t slice_bytes() const;
  // Memory from which the next slice's largest array reaches the engine without a copy. It serves
  // for one job.
  MemoryBlock slice_memory() { return open_link().lend(); }
  bool is_first_attempt() const { return retry_.retries == 0; }
  // Before the first job: the call needs no GPU, whatever the setting says.
  void stay_on_cpu() { settings_.device.device = engine::DeviceSetting::kCpu; }

  // Cheap enough to call from every check.
  void keep_alive() noexcept;
  // Lets go of the call's inputs. No job may follow.
  void end();
  // Complete after the end.
  const engine::Usage& usage() const { return usage_; }

  // Aborts the calls around the present one too, so that it may wait for memory.
  static void abandon_all(const engine::StartOver& why);
  static bool any_exists() { return innermost != nullptr; }

 private:
  engine::Link& open_link();
  void begin(bool may_fall_back);
  void idle() override { call_.check(); }
  void hear(const engine::Progress& progress) override;
  void hear(const engine::Warning& warning) override;
  void hear(const engine::Usage& usage) override;

  static inline Dispatcher* innermost = nullptr;

  Call& call_;
  RetryState retry_;
  Settings engine_settings_;
  engine::TaskSettings settings_;
  engine::PeerCharge peer_;
  Dispatcher* outer_;
  std::unique_ptr<PooledLink> link_;
  engine::Usage usage_;
  Clock::time_point next_heartbeat_;
  bool is_fall_back_ = false;
  bool is_settled_ = true;  // the engine has answered all that it was sent
  bool has_ended_ = false;
};

}  // namespace pgp::pg
