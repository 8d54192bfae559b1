// Runs one call's jobs: in the engine, or else in this backend.
#pragma once

#include <optional>

#include "pg/engine/backend.h"

namespace pgp::pg {

// What has happened to a call before its present start.
struct Setbacks {
  unsigned gave_way = 0;
  bool lost_engine = false;
};

// Nothing happens until the first job. Any job may throw engine::StartOver.
class Dispatcher : engine::Link::Listener, Immovable {
 public:
  // A job that may still be running.
  template <class Job>
  class Pending {
   public:
    // Before the next job.
    engine::ResultOf<Job> get() {
      if (result_) return std::move(*result_);
      const WaitEvent waiting;
      engine::ResultOf<Job> result = dispatcher_->link_->template receive<Job>();
      dispatcher_->is_settled_ = true;
      return result;
    }

   private:
    friend class Dispatcher;

    Dispatcher* dispatcher_ = nullptr;
    std::optional<engine::ResultOf<Job>> result_;
  };

  Dispatcher(Call& call, const Setbacks& setbacks);
  ~Dispatcher() override;

  template <class Given, class Job = std::remove_const_t<Given>>
  Pending<Job> start(Given& job) {
    Pending<Job> pending;
    pending.dispatcher_ = this;
    if (is_shared()) {
      send(job);
    } else {
      pending.result_ = job.run(*task_);
    }
    return pending;
  }

  template <class Given, class Job = std::remove_cvref_t<Given>>
  engine::ResultOf<Job> run(Given&& job) {
    if constexpr (!std::is_void_v<engine::ResultOf<Job>>) {
      return start(job).get();
    } else if (is_shared()) {
      send(job);
    } else {
      job.run(*task_);
    }
  }

  // Decides where the jobs run, if that is still open.
  bool is_shared();
  bool has_link() const { return link_ != nullptr; }
  // How many bytes of decoded rows to gather for each job that appends them.
  size_t slice_bytes() const;
  // Memory from which the next slice's largest array reaches the engine without a copy. It serves
  // for one job. Empty if the jobs run locally.
  MemoryBlock slice_memory() { return link_ ? link_->lend() : MemoryBlock(); }
  bool is_first_attempt() const { return setbacks_.gave_way == 0; }

  // Before the first job: the call needs no GPU, whatever the setting says.
  void stay_on_cpu() { settings_.device.device = engine::DeviceSetting::kCpu; }
  // For a call that has no jobs and computes in the backend.
  void use_own_threads();
  // For Host::chooses_gpu.
  bool use_gpu(const Cost& cost) { return task_ && task_->device().use_gpu(cost); }
  // Cheap enough to call from every check.
  void keep_alive() noexcept;

  // Lets go of the call's inputs. No job may follow.
  void end();
  // Complete after the end.
  const engine::Usage& usage() const { return usage_; }

  // Has the calls around the present one give way too, so that it may wait for memory.
  static void abandon_all(const engine::StartOver& why);
  static bool any_exists() { return innermost != nullptr; }

 private:
  template <class Job>
  void send(const Job& job) {
    const WaitEvent waiting;
    is_settled_ = false;
    link_->send(job, peer_.own_bytes());
    next_heartbeat_ = coarse_now() + engine::kHeartbeatEvery;
  }

  void begin();
  void begin_in_engine();

  void idle() override { call_.check(); }
  void hear(const engine::Progress& progress) override;
  void hear(const engine::Warning& warning) override;
  void hear(const engine::Usage& usage) override;

  static inline Dispatcher* innermost = nullptr;

  Call& call_;
  Setbacks setbacks_;
  Settings call_settings_;
  engine::TaskSettings settings_;
  engine::PeerCharge peer_;
  Dispatcher* outer_;
  std::unique_ptr<PooledLink> link_;
  std::optional<engine::Task> task_;
  engine::Usage usage_;
  Clock::time_point next_heartbeat_;
  bool is_settled_ = true;  // the engine has answered all that it was sent
  bool has_ended_ = false;
  bool has_own_threads_ = false;
};

}  // namespace pgp::pg
