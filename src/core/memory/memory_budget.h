// The accounts behind the memory limits. A call's budget draws on that of its process.
//
// The engine's budgets are shared by all connections, so they tell two kinds of demand apart. A
// call is small while it has drawn little, and may then use the whole limit. A large call has to
// leave an eighth of the limit free, and cannot evict the copy of an index that is in use. Hence
// searches and other small calls find memory at once, whatever runs beside them.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "core/base/basics.h"
#include "core/base/error.h"

namespace pgp {

enum class Location { kHost, kGpu };

enum class Demand { kSmall, kLarge };

// Thrown where the limit is the engine's, so that the call may fit once others have ended.
class SharedLimitExceeded : public Error {
 public:
  SharedLimitExceeded(const Error& error, Demand own_demand, bool would_fit_alone)
      : Error(error), demand(own_demand), fits_alone(would_fit_alone) {}

  Demand demand;
  bool fits_alone;  // what the call had asked for so far would fit if no other call ran
};

// Any thread may use a budget. Memory that was charged to it keeps it alive, past its call too.
class MemoryBudget : Immovable {
 public:
  static constexpr size_t kUnlimited = SIZE_MAX / 2;

  // Whose memory a budget limits, which decides the setting that its error names.
  enum class Owner { kConnection, kEngine };

  // Evicts when memory runs short: resident inputs, and what is derived from them.
  class Evictor {
   public:
    virtual ~Evictor() = default;
    // Frees something, or returns false if there is nothing left to free.
    virtual bool evict_one(Location location, Demand demand) = 0;
    virtual size_t evictable_bytes(Location /*location*/, Demand /*demand*/) { return 0; }
    // What a large demand cannot have, even when no other call runs.
    virtual size_t protected_bytes(Location /*location*/) { return 0; }
    // For a call whose parent budget is full: has other calls free memory, and waits a few
    // milliseconds. Returns false if none will.
    virtual bool preempt_others(Location /*location*/) { return false; }
  };

  explicit MemoryBudget(Location location, Owner owner = Owner::kConnection)
      : location_(location), owner_(owner) {}
  // `parent` has no parent of its own.
  explicit MemoryBudget(std::shared_ptr<MemoryBudget> parent)
      : location_(parent->location_), owner_(Owner::kConnection), parent_(std::move(parent)) {}

  void set_limit(size_t bytes) { limit_ = bytes; }
  void set_evictor(Evictor* evictor) { evictor_ = evictor; }
  void reset_peak() { peak_ = used_.load(); }

  // Evicts as much as needed, and throws 53200 if that is not enough.
  void charge(size_t bytes);
  void refund(size_t bytes) noexcept;
  // Charges this budget and not its parent, for memory that another call has charged to the parent
  // or that another process holds.
  void charge_alone(size_t bytes);
  void refund_alone(size_t bytes) noexcept { used_ -= bytes; }
  // Throws 53200 now if `bytes` more could not be charged, naming the amount needed.
  void require(size_t bytes) const;
  // Has this budget's evictor free something, or else the parent's.
  bool evict_one() const;
  // Evicts while more is used than a lowered limit allows.
  void shrink_to_limit() const;

  // The lower of this budget's limit and the parent's.
  size_t limit() const;
  size_t used() const { return used_; }
  size_t peak() const { return peak_; }
  // What could still be charged without evicting anything, and with all evicted that can be.
  size_t unused() const;
  size_t available() const;

  bool is_in_engine() const { return (parent_ ? parent_->owner_ : owner_) == Owner::kEngine; }
  // What kind of call holds `bytes` of this budget.
  Demand demand_of(size_t bytes) const;
  // What this budget has charged to its parent.
  size_t drawn() const { return drawn_; }

 private:
  size_t ceiling(Demand demand) const;
  size_t most_for_small_call() const;
  size_t own_unused(Demand demand) const;
  size_t own_available(Demand demand) const;
  // How much more this budget could draw, where parent_has(demand) is what the parent has for a
  // demand.
  template <class ParentHas>
  size_t drawable(const ParentHas& parent_has) const;
  bool try_charge(size_t bytes, Demand demand);
  // Tries take(demand) on the parent until that succeeds, for a call that may preempt others.
  template <class Take>
  void insist(size_t bytes, const Take& take) const;
  Error exceeded(size_t bytes, Demand demand) const;

  Location location_;
  Owner owner_;
  std::shared_ptr<MemoryBudget> parent_;
  std::atomic<Evictor*> evictor_ = nullptr;
  std::atomic<size_t> limit_ = kUnlimited;
  std::atomic<size_t> used_ = 0;
  std::atomic<size_t> drawn_ = 0;
  std::atomic<size_t> peak_ = 0;
};

// Has this thread's new buffers charged to `budget` until the end of the scope. A Call opens one on
// each of its threads, which spares every container an argument. Outside any such scope, nothing is
// charged.
class BudgetScope : Immovable {
 public:
  explicit BudgetScope(const std::shared_ptr<MemoryBudget>& budget);
  ~BudgetScope();

  // Null outside any scope.
  static std::shared_ptr<MemoryBudget> current();

 private:
  const std::shared_ptr<MemoryBudget>* outer_;
};

}  // namespace pgp
