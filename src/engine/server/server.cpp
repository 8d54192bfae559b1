#include "engine/server/server.h"

#include <csignal>
#include <optional>

#include "core/exec/machine.h"
#include "engine/jobs/build_jobs.h"
#include "engine/jobs/cache_jobs.h"
#include "engine/jobs/cluster_jobs.h"
#include "engine/jobs/episode_jobs.h"
#include "engine/jobs/fingerprint_jobs.h"
#include "engine/jobs/index_jobs.h"
#include "engine/jobs/itemset_jobs.h"
#include "engine/jobs/match_jobs.h"
#include "engine/jobs/series_jobs.h"
#include "engine/jobs/status_jobs.h"

namespace pgp::engine {
namespace {

// The engine's end of a link: it reads jobs, runs them and writes their results.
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

}  // namespace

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

void Server::tidy() {
  runner_.store.drop_orphans();
  runner_.gpus.trim();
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
