// The engine's end of a link: it reads jobs, runs them and writes their results.
#pragma once

#include <functional>
#include <optional>

#include "engine/jobs/messages.h"
#include "engine/protocol/channel.h"

namespace pgp::engine {

class Conversation : Environment, Immovable {
 public:
  // `on_lost_gpu` is called before the backend hears of the loss, so that its next call finds a new
  // engine.
  Conversation(Channel& channel, Session& session, std::function<void()> on_lost_gpu)
      : channel_(channel), session_(session), on_lost_gpu_(std::move(on_lost_gpu)) {}

  // Runs until the backend hangs up or a job fails. Returns the failure that the backend has yet to
  // be told of.
  std::optional<Failure> run();

 private:
  struct Running {
    Task& task;
    PeerCharge& peer;
  };

  void poll() override;
  bool chooses_gpu(const Cost& cost) override { return running_->task.device().use_gpu(cost); }
  void warn(const std::string& message, const std::string& detail) override;

  uint8_t await_request();
  void serve_call(Begin begin);
  void abort_if_preempted() const;
  void serve_jobs(Task& task);
  template <class... Jobs>
  void dispatch(uint8_t number, JobList<Begin, End, Jobs...> catalog);
  template <class Job>
  void serve();
  Usage usage() const;
  void look_at_gpu() const;

  Channel& channel_;
  Session& session_;
  std::function<void()> on_lost_gpu_;
  const Running* running_ = nullptr;
  bool backend_listens_ = false;
  bool is_mid_reply_ = false;
  Clock::time_point next_look_;
  Clock::time_point next_progress_;
};

}  // namespace pgp::engine
