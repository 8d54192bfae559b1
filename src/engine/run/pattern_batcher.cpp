#include "engine/run/pattern_batcher.h"

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <tuple>

#include "core/exec/machine.h"
#include "engine/run/task.h"

namespace pgp::engine {
namespace {

constexpr size_t kLargestBatch = 128;
// Every pattern of a batch gets the largest k among them.
constexpr size_t kLargestK = 128;
// Smaller tables are searched sooner than another thread is woken.
constexpr size_t kLeastTableBytes = 512 * kKiB;

// What calls must have in common to share a pass.
auto terms_of(Task& task, const match::FeatureTable& table, const match::MetricOptions& options) {
  const DeviceSettings& device = task.device_settings();
  return std::tuple(&table, options.metric, options.smoothing, device.device, device.match_kernel,
                    device.gpu_memory_limit, task.call().settings().slice_bytes);
}

using Terms = decltype(terms_of(std::declval<Task&>(), std::declval<match::FeatureTable&>(), {}));

match::Matches search_alone(Task& task, const match::FeatureTable& table,
                            const match::PatternQuery& query) {
  return task.compute([&] {
    Processors<match::Processor> processors = task.device().match_processors();
    return match::find_nearest(task.call(), processors, table, match::Stay::kResident, query);
  });
}

}  // namespace

// It owns all that a leader reads and writes, so that its call may leave at any time.
struct PatternBatcher::Request {
  enum class State { kWaiting, kTaken, kAnswered, kGone };

  std::vector<double> pattern;
  match::Goal goal;
  unsigned threads;
  State state = State::kWaiting;
  std::condition_variable changed{};
  std::vector<match::Neighbour> nearest{};
  WorkReport report{};
};

struct PatternBatcher::Queue {
  // While the host ranks what one pass on the GPU has found, the next pass can run there.
  bool has_free_lane() const { return passes < (is_on_gpu ? 2U : 1U); }
  void wake_next() {
    if (!waiting.empty() && has_free_lane()) waiting.front()->changed.notify_one();
  }

  Terms terms;
  match::MetricOptions options;
  std::deque<std::shared_ptr<Request>> waiting{};
  unsigned passes = 0;
  bool is_on_gpu = false;
};

// A request's place in its queue, which it gives up however its call ends.
class PatternBatcher::Membership : Immovable {
 public:
  Membership(PatternBatcher& batcher, const Terms& terms, const match::PatternQuery& query,
             unsigned threads)
      : request(new Request{
            {query.pattern.begin(), query.pattern.end()}, query.searched_goal(), threads}),
        mutex_(batcher.mutex_) {
    const std::lock_guard lock(mutex_);
    batcher.queues_.remove_if([](const std::weak_ptr<Queue>& each) { return each.expired(); });
    for (const std::weak_ptr<Queue>& each : batcher.queues_) {
      if (const auto known = each.lock(); known && known->terms == terms) queue = known;
    }
    if (!queue) {
      queue = std::make_shared<Queue>(Queue{terms, query.options});
      batcher.queues_.push_back(queue);
    }
    queue->waiting.push_back(request);
  }

  ~Membership() {
    const std::lock_guard lock(mutex_);
    request->state = Request::State::kGone;
    if (std::erase(queue->waiting, request) > 0) queue->wake_next();
  }

  // This request first, and then the longest waiting. Needs the mutex.
  Batch take_batch() const {
    Batch batch{request};
    batch.reserve(std::min(queue->waiting.size(), kLargestBatch));
    std::erase(queue->waiting, request);
    for (; !queue->waiting.empty() && batch.size() < kLargestBatch; queue->waiting.pop_front()) {
      batch.push_back(queue->waiting.front());
    }
    for (const auto& each : batch) each->state = Request::State::kTaken;
    return batch;
  }

  std::shared_ptr<Request> request;
  std::shared_ptr<Queue> queue;

 private:
  std::mutex& mutex_;
};

// Leaves the mutex locked. If the pass fails, the others wait again.
void PatternBatcher::lead(Task& task, Queue& queue, const Batch& batch,
                          std::unique_lock<std::mutex>& lock) {
  const auto end_pass = [&](Request::State state) {
    task.call().set_threads(batch.front()->threads);
    lock.lock();
    --queue.passes;
    for (const auto& request : batch) {
      if (request->state == Request::State::kGone) continue;
      request->state = state;
      if (request == batch.front()) continue;
      if (state == Request::State::kWaiting) queue.waiting.push_front(request);
      request->changed.notify_one();
    }
    queue.wake_next();
  };

  // The calls that sleep through a pass on the CPU lend it their threads.
  if (!queue.is_on_gpu && batch.size() > 1) {
    unsigned threads = 0;
    for (const auto& request : batch) threads += request->threads;
    task.call().set_threads(std::min(threads, available_cores()));
  }
  ++queue.passes;
  queue.wake_next();
  lock.unlock();
  try {
    Buffer<double> patterns;
    match::Goal widest = batch.front()->goal;
    for (const auto& request : batch) {
      patterns.append(request->pattern);
      widest.k = std::max(widest.k, request->goal.k);
      widest.max_distance = std::max(widest.max_distance, request->goal.max_distance);
    }
    task.compute([&] {
      Processors<match::Processor> processors = task.device().match_processors();
      match::search_patterns(task.call(), processors, *std::get<0>(queue.terms),
                             match::Stay::kResident, queue.options, patterns, widest,
                             [&](size_t index, std::span<const match::Neighbour> nearest) {
                               batch[index]->nearest.assign(nearest.begin(), nearest.end());
                             });
    });
    for (const auto& request : batch) request->report = task.report();
  } catch (...) {
    end_pass(Request::State::kWaiting);
    throw;
  }
  end_pass(Request::State::kAnswered);
  queue.is_on_gpu = task.call().used_gpu();
}

match::Matches PatternBatcher::search(Task& task, const match::FeatureTable& table,
                                      const match::PatternQuery& query) {
  Call& call = task.call();
  if (query.goal.k > kLargestK || table.bytes() < kLeastTableBytes ||
      armed_fault() != Fault::kNone) {
    return search_alone(task, table, query);
  }

  const Membership member(*this, terms_of(task, table, query.options), query, call.threads());
  Request& request = *member.request;
  call.begin_phase("searching");
  for (std::unique_lock lock(mutex_); request.state != Request::State::kAnswered;) {
    if (request.state == Request::State::kWaiting && member.queue->has_free_lane()) {
      const Batch batch = member.take_batch();
      try {
        lead(task, *member.queue, batch, lock);
      } catch (const Error&) {
        if (batch.size() == 1) throw;
        // The others' patterns may be what this call's limits have no room for.
        lock.unlock();
        return search_alone(task, table, query);
      }
    } else if (request.changed.wait_for(lock, std::chrono::milliseconds(20)) ==
               std::cv_status::timeout) {
      lock.unlock();
      call.check();
      lock.lock();
    }
  }
  task.adopt(request.report);
  if (auto matches = match::matches_among(call, table, query, request.nearest)) {
    return std::move(*matches);
  }
  return search_alone(task, table, query);
}

}  // namespace pgp::engine
