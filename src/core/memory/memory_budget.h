// The accounts behind memory_limit and gpu_memory_limit.
#pragma once

#include <atomic>
#include <cstddef>

#include "core/base/basics.h"

namespace pgp {

enum class Place { kHost, kGpu };

// What this process holds in one place. Any thread may use it.
class MemoryBudget : Immovable {
 public:
  // What may be given up to make room: the cache.
  class Reserve {
   public:
    virtual ~Reserve() = default;
    // Frees something, or returns false if there is nothing left to free.
    virtual bool give_up_one(Place place) = 0;
    virtual size_t spare_bytes(Place place) = 0;
  };

  explicit MemoryBudget(Place place) : place_(place) {}

  void set_limit(size_t bytes) { limit_ = bytes; }
  void set_reserve(Reserve* reserve) { reserve_ = reserve; }
  void reset_peak() { peak_ = used_.load(); }

  // Gives up the reserve as far as needed, and then throws 53200.
  void charge(size_t bytes);
  void refund(size_t bytes) noexcept { used_ -= bytes; }
  // Throws 53200 now if `bytes` more could not be charged, naming the amount needed.
  void require(size_t bytes) const;
  bool give_up_one() const { return reserve_ != nullptr && reserve_->give_up_one(place_); }

  size_t limit() const { return limit_; }
  size_t used() const { return used_; }
  size_t peak() const { return peak_; }
  // What could still be charged, with the reserve given up. Size slices and batches by this.
  size_t available() const;

 private:
  [[noreturn]] void throw_exceeded(size_t bytes) const;

  Place place_;
  Reserve* reserve_ = nullptr;
  std::atomic<size_t> limit_ = SIZE_MAX / 2;
  std::atomic<size_t> used_ = 0;
  std::atomic<size_t> peak_ = 0;
};

MemoryBudget& host_memory();
MemoryBudget& gpu_memory();

}  // namespace pgp
