#pragma once

#include <atomic>
#include <thread>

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

}  // namespace pgp
