// The accounts behind the memory limits. A call's budget draws on that of its process.
#pragma once

#include <atomic>
#include <cstddef>
#include <memory>

#include "core/base/basics.h"
#include "core/base/error.h"

namespace pgp {

enum class Place { kHost, kGpu };

// Thrown where the limit is one that many connections share, so that the call may fit later.
class SharedLimitExceeded : public Error {
 public:
  using Error::Error;
};

// Any thread may use it. What was charged to it holds it, and so may outlive the call.
class MemoryBudget : Immovable {
 public:
  static constexpr size_t kUnlimited = SIZE_MAX / 2;

  // Whose memory it limits, which decides the setting that its error names.
  enum class Owner { kConnection, kEngine };

  // What may be given up to make room: resident inputs, and what is derived from them.
  class Reserve {
   public:
    virtual ~Reserve() = default;
    // Frees something, or returns false if there is nothing left to free.
    virtual bool give_up_one(Place place) = 0;
    virtual size_t spare_bytes(Place place) = 0;
  };

  explicit MemoryBudget(Place place, Owner owner = Owner::kConnection)
      : place_(place), owner_(owner) {}
  explicit MemoryBudget(std::shared_ptr<MemoryBudget> parent)
      : place_(parent->place_), owner_(Owner::kConnection), parent_(std::move(parent)) {}

  void set_limit(size_t bytes) { limit_ = bytes; }
  void set_reserve(Reserve* reserve) { reserve_ = reserve; }
  void reset_peak() { peak_ = used_.load(); }

  // Gives up the reserve as far as needed, and then throws 53200.
  void charge(size_t bytes);
  void refund(size_t bytes) noexcept;

  // The same for this budget alone, for memory that another call has charged to the parent or that
  // another process holds.
  void charge_alone(size_t bytes);
  void refund_alone(size_t bytes) noexcept { used_ -= bytes; }

  // Throws 53200 now if `bytes` more could not be charged, naming the amount needed.
  void require(size_t bytes) const;

  // From its own reserve, or else from the parent's.
  bool give_up_one() const;
  // Gives up the reserve while more is used than a lowered limit allows.
  void shrink_to_limit() const;

  // The lower of its own and the parent's.
  size_t limit() const;
  size_t used() const { return used_; }
  size_t peak() const { return peak_; }

  // What could still be charged without giving anything up, and with the reserve given up.
  size_t unused() const;
  size_t available() const;

 private:
  size_t own_available() const;
  [[noreturn]] void throw_exceeded(size_t bytes) const;

  Place place_;
  Owner owner_;
  std::shared_ptr<MemoryBudget> parent_;
  std::atomic<Reserve*> reserve_ = nullptr;
  std::atomic<size_t> limit_ = kUnlimited;
  std::atomic<size_t> used_ = 0;
  std::atomic<size_t> peak_ = 0;
};

// Has this thread's new buffers charged to `budget` until the end of the scope. A Call opens one on
// each of its threads, which spares every container an argument. Outside any, nothing is charged.
class BudgetScope : Immovable {
 public:
  explicit BudgetScope(const std::shared_ptr<MemoryBudget>& budget);
  ~BudgetScope();

  // May be null.
  static std::shared_ptr<MemoryBudget> current();

 private:
  const std::shared_ptr<MemoryBudget>* outer_;
};

}  // namespace pgp
