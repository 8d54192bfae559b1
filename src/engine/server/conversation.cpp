#include "engine/server/conversation.h"

#include <csignal>

#include "core/exec/machine.h"
#include "engine/jobs/basket_draft.h"
#include "engine/jobs/cache_jobs.h"
#include "engine/jobs/episode_jobs.h"
#include "engine/jobs/fingerprint_jobs.h"
#include "engine/jobs/index_jobs.h"
#include "engine/jobs/itemset_jobs.h"
#include "engine/jobs/log_draft.h"
#include "engine/jobs/match_jobs.h"
#include "engine/jobs/rule_jobs.h"
#include "engine/jobs/sequence_jobs.h"
#include "engine/jobs/series_jobs.h"
#include "engine/jobs/status_jobs.h"

namespace pgp::engine {
namespace {

constexpr std::chrono::milliseconds kProgressEvery{50};

// For what a link receives outside a call, which is at most a worker's slice of rows.
constexpr size_t kMostOutsideCall = 64 * kMiB;

class GiveWay : public Error {
 public:
  explicit GiveWay(const Error& cause) : Error(cause) {}
};

GiveWay stalled_too_long() {
  return GiveWay(Error(ErrorCode::kOutOfMemory,
                       "pg_patterns.engine_memory is too small for this call beside the others",
                       "Raise pg_patterns.engine_memory, or make the table expression faster.",
                       "Other calls needed the memory that this one held while its query waited."));
}

Failure failure_of(Failure::Kind kind, const Error& error) {
  return {kind, error.code(), error.what(), error.hint(), error.detail()};
}

void crash_on_cue() {
  if (fault_strikes(Fault::kEngineCrash)) raise(SIGKILL);
}

}  // namespace

std::optional<Failure> Conversation::run() {
  try {
    const auto budget = std::make_shared<MemoryBudget>(session_.runner().resources.host_memory);
    budget->set_limit(kMostOutsideCall);
    const BudgetScope charged(budget);
    for (;;) {
      const uint8_t number = await_request();
      if (number == Catalog::number_of<Begin>()) {
        serve_call(channel_.next<Begin>());
      } else {
        dispatch(number, Catalog());
      }
    }
  } catch (...) {
    look_at_gpu();
    // A reply that breaks off can only end the link.
    if (is_mid_reply_) return std::nullopt;
    try {
      throw;
    } catch (const Closed&) {
      return std::nullopt;
    } catch (const GiveWay& error) {
      return failure_of(Failure::Kind::kGaveWay, error);
    } catch (const Error& error) {
      return failure_of(Failure::Kind::kError, error);
    } catch (const std::bad_alloc&) {
      return Failure{Failure::Kind::kOutOfMemory};
    } catch (const std::exception& error) {
      return Failure{.message = error.what()};
    }
  }
}

uint8_t Conversation::await_request() {
  if (running_ == nullptr) {
    while (!channel_.wait_for_input(std::chrono::milliseconds(-1))) {
    }
  } else {
    Task& task = running_->task;
    task.activity().pause();
    while (!channel_.wait_for_input(kHeartbeatEvery)) {
      if (task.ticket().must_give_way()) throw stalled_too_long();
    }
    task.activity().resume();
  }
  const auto number = channel_.next<uint8_t>();
  const auto held_bytes = channel_.next<size_t>();
  if (running_ != nullptr && number != Catalog::number_of<End>()) running_->peer.set(held_bytes);
  return number;
}

void Conversation::serve_call(Begin begin) {
  DeviceSettings& device = begin.task.device;
  require(device.episode_tuning.block_size <= 512 && begin.call.max_results > 0 &&
          (begin.call.slice_bytes == 0 || begin.call.slice_bytes >= kKiB) &&
          begin.task.memory_limit <= MemoryBudget::kUnlimited &&
          device.gpu_memory_limit <= MemoryBudget::kUnlimited);
  device.cuda_device = cuda_device_;
  begin.call.threads = std::clamp(begin.call.threads, 1U, available_cores());
  Call call(session_.runner().resources, begin.call, *this);
  call.memory(Place::kHost)->set_limit(begin.task.memory_limit);
  PeerCharge peer(*call.memory(Place::kHost));
  Task task(session_, call, begin.task);
  const Running running{task, peer};
  running_ = &running;
  next_progress_ = Clock::now() + kProgressEvery;
  backend_listens_ = true;
  task.begin();
  call.faults().countdown = begin.fault_at;
  call.faults().fault = begin.fault;
  serve_jobs(task);
  running_ = nullptr;
}

void Conversation::serve_jobs(Task& task) {
  try {
    for (uint8_t number = 0; (number = await_request()) != Catalog::number_of<End>();) {
      crash_on_cue();
      task.call().begin_phase({});
      dispatch(number, Catalog());
    }
  } catch (const SharedLimitExceeded& error) {
    if (task.ticket().may_fit_later()) throw GiveWay(error);
    throw;
  }
}

template <class... Jobs>
void Conversation::dispatch(uint8_t number, JobList<Begin, End, Jobs...> /*catalog*/) {
  require(((number == Catalog::number_of<Jobs>() && (serve<Jobs>(), true)) || ...));
}

template <class Job>
void Conversation::serve() {
  require(SessionJob<Job> || running_ != nullptr);
  const auto run_next = [&] {
    auto job = channel_.next<Job>();
    if constexpr (SessionJob<Job>) {
      return job.run(session_);
    } else {
      return job.run(running_->task);
    }
  };
  backend_listens_ = !std::is_void_v<ResultOf<Job>>;
  if constexpr (std::is_void_v<ResultOf<Job>>) {
    run_next();
  } else {
    {
      const auto result = run_next();
      is_mid_reply_ = true;
      channel_.put(Reply::kResult, result);
    }
    channel_.put(usage());
    channel_.flush();
    is_mid_reply_ = false;
  }
}

Usage Conversation::usage() const {
  if (running_ == nullptr) return {};
  Call& call = running_->task.call();
  return {running_->task.report(), running_->peer.own_bytes(), call.memory(Place::kHost)->peak(),
          call.faults().has_struck()};
}

void Conversation::poll() {
  crash_on_cue();
  const Clock::time_point now = coarse_now();
  if (now < next_look_) return;
  next_look_ = now + Channel::kIdleEvery;
  if (channel_.is_hung_up()) throw Closed();
  const Call& call = running_->task.call();
  if (now < next_progress_ || !backend_listens_ || call.phase().empty()) return;
  next_progress_ = now + kProgressEvery;
  channel_.put(Reply::kProgress, Progress{call.phase(), call.progress()});
  channel_.flush();
}

void Conversation::look_at_gpu() const {
  if (session_.runner().gpu.is_lost()) on_lost_gpu_();
}

void Conversation::warn(const std::string& message, const std::string& detail) {
  look_at_gpu();
  channel_.put(Reply::kWarning, Warning{message, detail});
  channel_.flush();
}

}  // namespace pgp::engine
