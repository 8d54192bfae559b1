#include "core/exec/threads.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <exception>
#include <fstream>

#include "core/base/faults.h"

namespace pgp {
namespace {

thread_local unsigned this_worker = 0;

// Jobs come in bursts, and waking a sleeping thread costs about as much as this wait.
template <class Condition>
bool spin_until(Condition condition) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::microseconds(100);
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
  }
  return true;
}

// A container may be given less CPU time than the cores that it sees.
unsigned cores_in_quota() {
  size_t quota = 0;
  size_t period = 0;
  std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period;
  return quota > 0 && period > 0 ? ceil_div(quota, period) : CPU_SETSIZE;
}

}  // namespace

unsigned available_cores() {
  static const unsigned quota = cores_in_quota();
  cpu_set_t allowed;
  const unsigned cores = sched_getaffinity(0, sizeof(allowed), &allowed) == 0
                             ? CPU_COUNT(&allowed)
                             : std::thread::hardware_concurrency();
  return std::clamp(cores, 1U, quota);
}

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

ThreadPool& ThreadPool::instance() {
  // Never destroyed: a joinable thread's destructor would abort the process at exit.
  static auto* pool = new ThreadPool;
  return *pool;
}

unsigned ThreadPool::current_thread() { return this_worker; }

void ThreadPool::open(unsigned workers, const Job& job) {
  workers_.reserve(workers);
  while (workers_.size() < workers) {
    const unsigned number = workers_.size() + 1;
    std::thread worker = start_thread([this, number] { work(number); });
    if (!worker.joinable()) break;
    workers_.push_back(std::move(worker));
  }
  {
    const std::lock_guard lock(mutex_);
    wanted_ = workers;
    job_ = &job;
    ++generation_;
  }
  offered_.notify_all();
}

bool ThreadPool::close() {
  job_ = nullptr;
  const auto all_left = [this] { return inside_ == 0; };
  if (spin_until(all_left)) return true;
  std::unique_lock lock(mutex_);
  return left_.wait_for(lock, std::chrono::milliseconds(5), all_left);
}

void ThreadPool::shut_down() {
  {
    const std::lock_guard lock(mutex_);
    shutting_down_ = true;
  }
  offered_.notify_all();
  for (std::thread& worker : workers_) worker.join();
  workers_.clear();
  shutting_down_ = false;
}

void ThreadPool::work(unsigned thread) {
  this_worker = thread;
  uint64_t seen = 0;
  const auto has_news = [&] { return generation_ != seen || shutting_down_; };
  for (;;) {
    if (thread > wanted_ || !spin_until(has_news)) {
      std::unique_lock lock(mutex_);
      offered_.wait(lock, has_news);
    }
    if (shutting_down_) return;
    seen = generation_;
    // Entering before reading the job means that close() either waits for us or has hidden it.
    ++inside_;
    if (const Job* job = job_; job != nullptr && thread <= wanted_) (*job)(thread);
    if (--inside_ == 0) {
      const std::lock_guard lock(mutex_);
      left_.notify_one();
    }
  }
}

}  // namespace pgp
