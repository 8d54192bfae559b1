#include "core/exec/call.h"

#include <exception>

#include "core/exec/resources.h"

namespace pgp {
namespace {

// Unwinds a task after another has failed. This exception never leaves parallel_for.
struct Stopped : std::exception {};

}  // namespace

Call::Call(Resources& resources, const Settings& settings, Environment& environment)
    : resources_(resources),
      settings_(settings),
      environment_(environment),
      host_memory_(std::make_shared<MemoryBudget>(resources.host_memory)),
      gpu_memory_(std::make_shared<MemoryBudget>(resources.gpu_memory)) {}

size_t Call::available_for(const Share& share) const {
  const MemoryBudget& budget = *memory(share.location);
  // available() takes a lock that all calls share, which plenty of memory spares us.
  if (budget.unused() / share.divisor >= share.most_bytes) return share.most_bytes;
  return std::min(budget.available() / share.divisor, share.most_bytes);
}

void Call::check() {
  if (stopping_.load(std::memory_order_relaxed)) throw Stopped();
  if (ThreadPool::current_thread() == 0) environment_.poll();
}

void Call::start_alone() {
  alone_until_ = std::chrono::steady_clock::now() + std::chrono::microseconds(200);
}

void Call::parallel_for(size_t tasks, FunctionRef<void(size_t, unsigned)> body) {
  const size_t thread_count = std::min<size_t>(threads(), tasks);
  if (thread_count <= 1 || in_parallel_) {
    for (size_t task = 0; task < tasks; ++task) {
      check();
      body(task, ThreadPool::current_thread());
    }
    return;
  }

  std::atomic<size_t> next = 0;
  std::exception_ptr worker_failure;
  std::exception_ptr own_failure;
  // The call's own failure wins, since an error from PostgreSQL must never be swallowed.
  const auto fail = [&](unsigned thread) {
    const bool first = !stopping_.exchange(true);
    if (thread != 0) {
      if (first) worker_failure = std::current_exception();
      return;
    }
    try {
      throw;
    } catch (const Stopped&) {
      // A worker has recorded the cause.
    } catch (...) {
      own_failure = std::current_exception();
    }
  };
  ThreadPool& pool = resources_.threads;
  ThreadPool::Offer* own_offer = nullptr;
  bool is_open = false;
  const auto call_in_threads = [&] {
    if (alone_until_ && std::chrono::steady_clock::now() < *alone_until_) return;
    alone_until_.reset();
    is_open = true;
    pool.open(*own_offer);
  };
  const auto work = [&](unsigned thread) {
    const BudgetScope charged(host_memory_);
    const FaultScope planned(faults_);
    try {
      for (size_t task = next++; task < tasks; task = next++) {
        if (thread == 0 && !is_open) call_in_threads();
        check();
        body(task, thread);
        if (thread != 0 && pool.is_crowded(*own_offer)) return true;
      }
    } catch (...) {
      fail(thread);
    }
    return false;
  };

  ThreadPool::Offer offer(thread_count - 1, work);
  own_offer = &offer;
  in_parallel_ = true;
  work(0);
  while (is_open && !pool.close(offer)) {
    try {
      check();
    } catch (...) {
      fail(0);
    }
  }
  in_parallel_ = false;
  stopping_ = false;
  if (own_failure) std::rethrow_exception(own_failure);
  if (worker_failure) std::rethrow_exception(worker_failure);
}

bool Call::use_gpu(const Cost& cost) {
  const bool chosen = environment_.chooses_gpu(cost);
  used_gpu_ = used_gpu_ || chosen;
  return chosen;
}

void Call::note_kernel(std::string_view name) {
  if (std::find(kernels_.begin(), kernels_.end(), name) == kernels_.end()) {
    kernels_.emplace_back(name);
  }
}

void Call::reset_report() {
  kernels_.clear();
  slices_ = 0;
  used_gpu_ = false;
}

}  // namespace pgp
