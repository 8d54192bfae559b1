// The process's helper threads. None of them ever touches PostgreSQL or receives a signal.
#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "core/base/basics.h"
#include "core/base/function_ref.h"

namespace pgp {

// The cores that this process may run on.
unsigned available_cores();

// Starts a thread with all signals blocked. Returns one that is not joinable if the system refuses.
std::thread start_thread(std::function<void()> body);

// Workers that sleep between jobs. Use it through Call::parallel_for.
class ThreadPool : Immovable {
 public:
  using Job = FunctionRef<void(unsigned thread)>;

  static ThreadPool& instance();
  // 0 on any thread but a worker.
  static unsigned current_thread();

  // Offers `job`, which must not throw, to workers 1 to `workers`. One that wakes late or could not
  // be started never runs it, so the caller has to be able to do all the work itself.
  void open(unsigned workers, const Job& job);
  // Withdraws the offer and waits a few milliseconds. Returns whether all workers have left the
  // job.
  bool close();
  // Tells running jobs to stop, and joins the workers. The next job starts new ones.
  void shut_down();
  bool shutting_down() const { return shutting_down_.load(std::memory_order_relaxed); }

 private:
  void work(unsigned thread);

  std::vector<std::thread> workers_;
  std::mutex mutex_;
  std::condition_variable offered_;
  std::condition_variable left_;
  std::atomic<const Job*> job_ = nullptr;
  std::atomic<unsigned> wanted_ = 0;
  std::atomic<uint64_t> generation_ = 0;
  std::atomic<unsigned> inside_ = 0;
  std::atomic<bool> shutting_down_ = false;
};

}  // namespace pgp
