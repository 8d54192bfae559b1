#include "engine/server/conversation.h"

#include <csignal>

#include "core/exec/machine.h"
#include "engine/jobs/build_jobs.h"
#include "engine/jobs/cache_jobs.h"
#include "engine/jobs/episode_jobs.h"
#include "engine/jobs/fingerprint_jobs.h"
#include "engine/jobs/index_jobs.h"
#include "engine/jobs/itemset_jobs.h"
#include "engine/jobs/match_jobs.h"
#include "engine/jobs/rule_jobs.h"
#include "engine/jobs/sequence_jobs.h"
#include "engine/jobs/series_jobs.h"
#include "engine/jobs/status_jobs.h"

namespace pgp::engine {
namespace {

constexpr std::chrono::milliseconds kProgressEvery{50};

// The limit for what a link receives outside a call, which is at most a worker's slice of rows.
constexpr size_t kMostOutsideCall = 64 * kMiB;

// Ends a call that its backend is to retry.
struct Abort : Error {
  Abort(const Error& cause, Demand own_demand) : Error(cause), demand(own_demand) {}
  Demand demand;
};

Abort abort_for_others(const char* hint, const char* detail) {
  return {
      Error(ErrorCode::kOutOfMemory,
            "pg_patterns.engine_memory is too small for this call beside the others", hint, detail),
      Demand::kLarge};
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
    } catch (const Abort& error) {
      const bool is_large = error.demand == Demand::kLarge;
      return failure_of(is_large ? Failure::Kind::kRetryInTurn : Failure::Kind::kRetry, error);
    } catch (const Error& error) {
      return failure_of(Failure::Kind::kError, error);
    } catch (const std::bad_alloc&) {
      return Failure{Failure::Kind::kOutOfMemory};
    } catch (const std::exception& error) {
      return Failure{.message = error.what()};
    }
  }
}

void Conversation::abort_if_preempted() const {
  if (!running_->task.ticket().is_preempted()) return;
  throw abort_for_others("Raise pg_patterns.engine_memory, or run fewer large calls at once.",
                         "An earlier call needed the memory that this one held.");
}

uint8_t Conversation::await_request() {
  if (running_ == nullptr) {
    while (!channel_.wait_for_input(std::chrono::milliseconds(-1))) {
    }
  } else {
    Task& task = running_->task;
    task.activity().pause();
    for (abort_if_preempted(); !channel_.wait_for_input(Channel::kIdleEvery);
         abort_if_preempted()) {
      if (!task.ticket().has_stalled_others()) continue;
      throw abort_for_others(
          "Raise pg_patterns.engine_memory, or make the table expression faster.",
          "Other calls needed the memory that this one held while its query waited.");
    }
    task.activity().resume();
  }
  const auto number = channel_.next<uint8_t>();
  const auto held_bytes = channel_.next<size_t>();
  if (running_ != nullptr && number != Catalog::number_of<End>()) running_->peer.set(held_bytes);
  return number;
}

void Conversation::serve_call(Begin begin) {
  const DeviceSettings& device = begin.task.device;
  require(device.episode_tuning.block_size <= 512 && begin.call.max_results > 0 &&
          (begin.call.slice_bytes == 0 || begin.call.slice_bytes >= kKiB) &&
          begin.task.memory_limit <= MemoryBudget::kUnlimited &&
          device.gpu_memory_limit <= MemoryBudget::kUnlimited && device.cuda_device >= 0 &&
          device.cuda_device <= kLastCudaDevice);
  begin.call.threads = std::clamp(begin.call.threads, 1U, available_cores());
  Call call(session_.runner().resources, begin.call, *this);
  call.memory(Location::kHost)->set_limit(begin.task.memory_limit);
  PeerCharge peer(*call.memory(Location::kHost));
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
    if (task.ticket().may_fit_later(error)) throw Abort(error, error.demand);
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
    auto result = run_next();
    is_mid_reply_ = true;
    channel_.put(Reply::kResult);
    channel_.put_and_discard(std::move(result));
    channel_.put(usage());
    channel_.flush();
    is_mid_reply_ = false;
  }
}

Usage Conversation::usage() const {
  if (running_ == nullptr) return {};
  Call& call = running_->task.call();
  return {running_->task.report(), running_->peer.own_bytes(), call.memory(Location::kHost)->peak(),
          call.faults().has_struck()};
}

void Conversation::poll() {
  crash_on_cue();
  abort_if_preempted();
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
  if (session_.runner().gpus.is_any_lost()) on_lost_gpu_();
}

void Conversation::warn(const std::string& message, const std::string& detail) {
  look_at_gpu();
  channel_.put(Reply::kWarning, Warning{message, detail});
  channel_.flush();
}

}  // namespace pgp::engine
