#include "engine/run/batcher.h"

#include <algorithm>
#include <deque>
#include <tuple>

#include "core/exec/machine.h"
#include "engine/run/task.h"

namespace pgp::engine {
namespace {

constexpr size_t kLargestBatch = 128;
// Smaller tables are searched sooner than another thread is woken.
constexpr size_t kLeastTableBytes = 512 * kKiB;

using Clock = std::chrono::steady_clock;
constexpr std::chrono::microseconds kShortestGatheredPass{500};
constexpr std::chrono::milliseconds kLongestGathering{10};
// A queue outlives its calls, since all clients may be between two searches.
constexpr std::chrono::milliseconds kRemembered{50};
constexpr std::chrono::milliseconds kBetweenChecks{20};

// What calls must have in common to share a pass.
auto terms_of(Task& task, const Input& rows, const match::MetricOptions& options) {
  const DeviceSettings& device = task.device_settings();
  return std::tuple(&rows, options.metric, options.smoothing, device.device, device.match_kernel,
                    device.gpu_memory_limit, task.call().settings().slice_bytes);
}

template <class Members>
unsigned threads_of(const Members& members) {
  unsigned threads = 0;
  for (const auto& member : members) threads += member->threads;
  return threads;
}

using Terms = decltype(terms_of(std::declval<Task&>(), std::declval<Input&>(), {}));

}  // namespace

struct Batcher::Member {
  enum class State { kWaiting, kTaken, kAnswered, kGone };

  std::shared_ptr<Request> request;
  unsigned threads;
  State state = State::kWaiting;
  std::condition_variable changed{};
  WorkReport report{};
};

struct Batcher::Queue {
  // While the host ranks what one pass on the GPU has found, the next ones can run there.
  bool has_room() const { return passes < (is_on_gpu ? 3U : 1U); }
  bool is_gathering() const { return waiting.size() < expected && Clock::now() < gathers_until; }
  void wake_next() {
    if (!waiting.empty() && has_room()) waiting.front()->changed.notify_one();
  }

  // A long pass on the CPU mostly waits for memory, so more searches cost it little. Busy clients
  // would split into two groups that take turns, unless the next pass lets those that were just
  // answered come back.
  void gather_after(Clock::duration pass, const Batch& answered) {
    const bool is_long = !is_on_gpu && pass >= kShortestGatheredPass;
    expected = is_long ? std::min(waiting.size() + answered.size(), kLargestBatch) : 0;
    gathers_until = Clock::now() + std::min<Clock::duration>(pass / 2, kLongestGathering);
    recent_threads = threads_of(answered) + threads_of(waiting);
  }

  Terms terms;
  std::deque<std::shared_ptr<Member>> waiting{};
  unsigned passes = 0;
  bool is_on_gpu = false;
  size_t expected = 0;
  Clock::time_point gathers_until{};
  unsigned recent_threads = 0;  // of those that the last pass answered, or kept waiting
};

// A request's entry in its queue, which is removed however the call ends.
class Batcher::Membership : Immovable {
 public:
  Membership(Batcher& batcher, const Terms& terms, std::shared_ptr<Request> request,
             unsigned threads)
      : own(new Member{std::move(request), threads}), mutex_(batcher.mutex_) {
    const std::lock_guard lock(mutex_);
    batcher.queues_.remove_if([forgotten = Clock::now() - kRemembered](const auto& each) {
      return each.use_count() == 1 && each->gathers_until < forgotten;
    });
    for (const std::shared_ptr<Queue>& each : batcher.queues_) {
      if (each->terms == terms) queue = each;
    }
    if (!queue) {
      queue = std::make_shared<Queue>(Queue{terms});
      batcher.queues_.push_back(queue);
    }
    queue->waiting.push_back(own);
  }

  ~Membership() {
    const std::lock_guard lock(mutex_);
    own->state = Member::State::kGone;
    if (std::erase(queue->waiting, own) > 0) queue->wake_next();
  }

  // A batch of this request and then those that have waited longest. Needs the mutex.
  Batch take_batch() const {
    Batch batch{own};
    batch.reserve(std::min(queue->waiting.size(), kLargestBatch));
    std::erase(queue->waiting, own);
    for (; !queue->waiting.empty() && batch.size() < kLargestBatch; queue->waiting.pop_front()) {
      batch.push_back(queue->waiting.front());
    }
    for (const auto& each : batch) each->state = Member::State::kTaken;
    return batch;
  }

  std::shared_ptr<Member> own;
  std::shared_ptr<Queue> queue;

 private:
  std::mutex& mutex_;
};

// Runs one pass for a batch, and leaves the mutex locked. If the pass fails, the other requests are
// queued again.
void Batcher::lead(Task& task, Queue& queue, const Batch& batch, Pass pass,
                   std::unique_lock<std::mutex>& lock) {
  const auto end_pass = [&](Member::State state) {
    task.call().set_threads(batch.front()->threads);
    lock.lock();
    --queue.passes;
    for (const auto& member : batch) {
      if (member->state == Member::State::kGone) continue;
      member->state = state;
      if (member == batch.front()) continue;
      if (state == Member::State::kWaiting) queue.waiting.push_front(member);
      member->changed.notify_one();
    }
    queue.wake_next();
  };

  // The calls that sleep through a pass on the CPU lend it their threads. So do the clients of the
  // last pass, which would soon wait for this one while their cores stood idle.
  if (!queue.is_on_gpu) {
    const unsigned threads = std::max(threads_of(batch), queue.recent_threads);
    task.call().set_threads(std::max(std::min(threads, available_cores()), batch.front()->threads));
  }
  ++queue.passes;
  queue.wake_next();
  lock.unlock();
  const Clock::time_point start = Clock::now();
  try {
    std::vector<Request*> requests;
    for (const auto& member : batch) requests.push_back(member->request.get());
    task.compute([&] { pass(requests); });
    for (const auto& member : std::span(batch).subspan(1)) member->report = task.report();
  } catch (...) {
    end_pass(Member::State::kWaiting);
    throw;
  }
  end_pass(Member::State::kAnswered);
  queue.is_on_gpu = task.call().used_gpu();
  queue.gather_after(Clock::now() - start, batch);
}

bool Batcher::answer(Task& task, const Input& rows, const match::MetricOptions& options,
                     std::shared_ptr<Request> request, Pass pass) {
  if (rows.bytes() < kLeastTableBytes) return false;
  Call& call = task.call();
  const Membership membership(*this, terms_of(task, rows, options), std::move(request),
                              call.threads());
  Member& own = *membership.own;
  Queue& queue = *membership.queue;
  call.begin_phase("searching");
  for (std::unique_lock lock(mutex_); own.state != Member::State::kAnswered;) {
    const bool is_due = own.state == Member::State::kWaiting && queue.has_room();
    if (is_due && !queue.is_gathering()) {
      const Batch batch = membership.take_batch();
      try {
        lead(task, queue, batch, pass, lock);
      } catch (const Error&) {
        if (batch.size() == 1) throw;
        // The other calls' patterns may be what passed this call's limits, so it searches alone.
        return false;
      }
    } else if (is_due && queue.waiting.front() == membership.own) {
      own.changed.wait_until(lock, Clock::time_point(queue.gathers_until));
    } else if (own.changed.wait_for(lock, kBetweenChecks) == std::cv_status::timeout) {
      lock.unlock();
      call.check();
      lock.lock();
    }
  }
  task.adopt(own.report);
  return true;
}

}  // namespace pgp::engine
