#include "core/exec/threads.h"

#include <pthread.h>

#include <chrono>
#include <csignal>
#include <exception>

#include "core/base/faults.h"

namespace pgp {
namespace {

thread_local unsigned this_worker = 0;

// Offers come in bursts, and waking a sleeping thread costs about as much as this wait.
template <class Condition>
bool spin_until(Condition condition) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::microseconds(100);
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
  }
  return true;
}

}  // namespace

std::thread start_thread(std::function<void()> body) {
  if (fault_strikes(Fault::kThread)) return {};
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  std::thread thread;
  try {
    thread = std::thread(std::move(body));
  } catch (const std::exception&) {
    // Callers carry on without the thread.
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return thread;
}

ThreadPool::Offer::Offer(unsigned workers, Work work) : work_(work) {
  free_numbers_.reserve(workers);
  for (unsigned number = workers; number > 0; --number) free_numbers_.push_back(number);
}

unsigned ThreadPool::current_thread() { return this_worker; }

void ThreadPool::add_workers(size_t wanted) {
  workers_.reserve(wanted);
  while (workers_.size() < wanted) {
    std::thread worker = start_thread([this] { work(); });
    if (!worker.joinable()) break;
    workers_.push_back(std::move(worker));
  }
}

void ThreadPool::open(Offer& offer) {
  const size_t wanted = offer.free_numbers_.size();
  {
    const std::lock_guard lock(offers_lock_);
    offers_.push_back(&offer);
    offer_count_ = offers_.size();
  }
  std::unique_lock lock(mutex_);
  add_workers(wanted);
  ++generation_;
  const bool wants_most = 2 * wanted > workers_.size();
  lock.unlock();
  if (wants_most) return offered_.notify_all();
  for (size_t i = 0; i < wanted; ++i) offered_.notify_one();
}

void ThreadPool::withdraw(Offer& offer) {
  std::erase(offers_, &offer);
  offer_count_ = offers_.size();
}

bool ThreadPool::close(Offer& offer) {
  {
    const std::lock_guard lock(offers_lock_);
    withdraw(offer);
  }
  const auto all_left = [&] { return offer.inside_ == 0; };
  if (spin_until(all_left)) return true;
  std::unique_lock lock(mutex_);
  return left_.wait_for(lock, std::chrono::milliseconds(5), all_left);
}

ThreadPool::Offer* ThreadPool::neediest() const {
  Offer* found = nullptr;
  for (Offer* offer : offers_) {
    if (offer->free_numbers_.empty()) continue;
    if (found == nullptr || offer->inside_ < found->inside_) found = offer;
  }
  return found;
}

bool ThreadPool::is_crowded(const Offer& offer) {
  if (offer_count_.load(std::memory_order_relaxed) < 2) return false;
  const std::lock_guard lock(offers_lock_);
  const Offer* other = neediest();
  return other != nullptr && other->inside_ + 1 < offer.inside_;
}

ThreadPool::~ThreadPool() {
  std::unique_lock lock(mutex_);
  shutting_down_ = true;
  lock.unlock();
  offered_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

bool ThreadPool::work_on_an_offer() {
  if (offer_count_ == 0) return false;
  std::unique_lock lock(offers_lock_);
  Offer* offer = neediest();
  if (offer == nullptr) return false;
  ++offer->inside_;
  this_worker = offer->free_numbers_.back();
  offer->free_numbers_.pop_back();
  lock.unlock();

  const bool has_more = offer->work_(this_worker);

  lock.lock();
  offer->free_numbers_.push_back(this_worker);
  if (!has_more) withdraw(*offer);
  lock.unlock();
  // Once the count is 0, the offer may be gone.
  if (--offer->inside_ == 0) {
    const std::lock_guard waking(mutex_);
    left_.notify_all();
  }
  return true;
}

void ThreadPool::work() {
  while (!shutting_down_) {
    const uint64_t seen = generation_;
    if (work_on_an_offer()) continue;
    const auto has_news = [&] { return generation_ != seen || shutting_down_; };
    if (spin_until(has_news)) continue;
    std::unique_lock lock(mutex_);
    offered_.wait(lock, has_news);
  }
}

}  // namespace pgp
