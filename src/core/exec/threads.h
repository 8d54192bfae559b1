// Helper threads. None of them ever touches PostgreSQL or receives a signal.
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

// A lock for sections that take well under a microsecond, where sleeping would cost far more.
class SpinLock {
 public:
  void lock() {
    while (locked_.exchange(true, std::memory_order_acquire)) {
      for (int tries = 0; locked_.load(std::memory_order_relaxed); ++tries) {
        if (tries > 1000) std::this_thread::yield();
      }
    }
  }
  void unlock() { locked_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> locked_ = false;
};

// Starts a thread with all signals blocked. Returns a thread that is not joinable if the system
// refuses.
std::thread start_thread(std::function<void()> body);

// Workers that any number of calls share equally. Use the pool through Call::parallel_for.
class ThreadPool : Immovable {
 public:
  // Work that up to `workers` may join, each under a number of its own from 1 on. A worker that is
  // busy or could not be started never comes, so the caller has to be able to do all of it itself.
  class Offer : Immovable {
   public:
    // The work must not throw. It returns whether work is left, which it may do only if
    // is_crowded().
    using Work = FunctionRef<bool(unsigned thread)>;

    Offer(unsigned workers, Work work);

   private:
    friend class ThreadPool;

    Work work_;
    std::vector<unsigned> free_numbers_;
    std::atomic<unsigned> inside_ = 0;
  };

  ~ThreadPool();

  // The number under which this thread works on an offer; 0 on any thread but a worker.
  static unsigned current_thread();

  void open(Offer& offer);

  // Withdraws the offer and waits a few milliseconds. Returns whether all workers have left it.
  bool close(Offer& offer);

  // Whether one of the offer's workers should move to another offer, which has fewer.
  bool is_crowded(const Offer& offer);

 private:
  // These two methods need offers_lock_.
  Offer* neediest() const;
  void withdraw(Offer& offer);

  void add_workers(size_t wanted);
  bool work_on_an_offer();
  void work();

  SpinLock offers_lock_;
  std::vector<Offer*> offers_;
  std::atomic<size_t> offer_count_ = 0;

  std::mutex mutex_;
  std::vector<std::thread> workers_;
  std::condition_variable offered_;
  std::condition_variable left_;
  std::atomic<uint64_t> generation_ = 0;
  std::atomic<bool> shutting_down_ = false;
};

}  // namespace pgp
