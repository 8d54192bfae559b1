#include "core/exec/call.h"

#include <exception>

#include "core/exec/threads.h"

namespace pgp {
namespace {

// Unwinds a task after another has failed. It never leaves parallel_for.
struct Stopped : std::exception {};

}  // namespace

void Call::check() {
  if (stopping_.load(std::memory_order_relaxed)) throw Stopped();
  if (ThreadPool::current_thread() == 0) {
    host_.poll();
  } else if (ThreadPool::instance().shutting_down()) {
    throw Stopped();
  }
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
  // The call's own failure wins, since a host's error must never be swallowed.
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
  const auto work = [&](unsigned thread) {
    try {
      for (size_t task = next++; task < tasks; task = next++) {
        check();
        body(task, thread);
      }
    } catch (...) {
      fail(thread);
    }
  };

  ThreadPool& pool = ThreadPool::instance();
  const ThreadPool::Job job = work;
  in_parallel_ = true;
  try {
    pool.open(thread_count - 1, job);
  } catch (...) {
    fail(0);
  }
  work(0);
  while (!pool.close()) {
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
  const bool chosen = host_.chooses_gpu(cost);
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

std::string Call::kernels() const {
  std::string names;
  for (const std::string& name : kernels_) names += (names.empty() ? "" : ", ") + name;
  return names;
}

}  // namespace pgp
