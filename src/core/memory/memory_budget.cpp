#include "core/memory/memory_budget.h"

#include <algorithm>
#include <new>

#include "core/base/faults.h"

namespace pgp {
namespace {

thread_local const std::shared_ptr<MemoryBudget>* current_budget = nullptr;

// About a second, which is far longer than a preempted call takes to free its memory.
constexpr int kMostPreemptions = 200;

size_t minus(size_t from, size_t bytes) { return from - std::min(from, bytes); }

}  // namespace

size_t MemoryBudget::ceiling(Demand demand) const {
  const size_t limit = limit_;
  return demand == Demand::kLarge ? limit - limit / 8 : limit;
}

// Four small calls fit in what large ones leave free. Under a tiny limit at least one does.
size_t MemoryBudget::most_for_small_call() const {
  const size_t limit = limit_;
  return owner_ == Owner::kEngine ? std::max(limit / 32, std::min(limit / 8, kMiB)) : kUnlimited;
}

Demand MemoryBudget::demand_of(size_t bytes) const {
  return owner_ == Owner::kEngine && bytes > most_for_small_call() ? Demand::kLarge
                                                                   : Demand::kSmall;
}

bool MemoryBudget::try_charge(size_t bytes, Demand demand) {
  size_t before = used_;
  for (;;) {
    const size_t most = ceiling(demand);
    if (bytes > most || before > most - bytes) {
      Evictor* evictor = evictor_;
      if (bytes > most || evictor == nullptr || !evictor->evict_one(location_, demand))
        return false;
      before = used_;
    } else if (used_.compare_exchange_weak(before, before + bytes)) {
      break;
    }
  }
  size_t peak = peak_;
  while (before + bytes > peak && !peak_.compare_exchange_weak(peak, before + bytes)) {
  }
  return true;
}

template <class Take>
void MemoryBudget::insist(size_t bytes, const Take& take) const {
  const size_t wanted = drawn_ + std::min(bytes, kUnlimited);
  const Demand demand = parent_->demand_of(wanted);
  for (int tries = 0; !take(demand); ++tries) {
    if (!is_in_engine()) throw parent_->exceeded(bytes, demand);
    Evictor* shared = parent_->evictor_;
    // Small calls come and go, so a retry would not have the last of the memory to itself either.
    const size_t out_of_reach =
        demand == Demand::kSmall
            ? 0
            : parent_->most_for_small_call() + (shared ? shared->protected_bytes(location_) : 0);
    const bool fits_alone = wanted <= minus(parent_->ceiling(demand), out_of_reach);
    Evictor* own = evictor_;
    if (!fits_alone || tries == kMostPreemptions || own == nullptr ||
        !own->preempt_others(location_)) {
      // The call that held the memory may have ended since take() failed, leaving none to preempt.
      if (take(demand)) return;
      throw SharedLimitExceeded(parent_->exceeded(bytes, demand), demand, fits_alone);
    }
  }
}

void MemoryBudget::charge(size_t bytes) {
  const Fault fault = is_in_engine() ? Fault::kEngineMemory : Fault::kHostMemory;
  if (location_ == Location::kHost && fault_strikes(fault)) throw std::bad_alloc();
  charge_alone(bytes);
  if (!parent_) return;
  try {
    insist(bytes, [&](Demand demand) { return parent_->try_charge(bytes, demand); });
  } catch (...) {
    refund_alone(bytes);
    throw;
  }
  drawn_ += bytes;
}

void MemoryBudget::charge_alone(size_t bytes) {
  if (!try_charge(bytes, Demand::kSmall)) throw exceeded(bytes, Demand::kSmall);
}

void MemoryBudget::refund(size_t bytes) noexcept {
  refund_alone(bytes);
  if (!parent_) return;
  drawn_ -= bytes;
  parent_->refund_alone(bytes);
}

void MemoryBudget::require(size_t bytes) const {
  if (bytes <= unused()) return;
  if (bytes > own_available(Demand::kSmall)) throw exceeded(bytes, Demand::kSmall);
  if (!parent_) return;
  insist(bytes, [&](Demand demand) { return bytes <= parent_->own_available(demand); });
}

bool MemoryBudget::evict_one() const {
  Evictor* evictor = evictor_;
  return (evictor != nullptr && evictor->evict_one(location_, Demand::kSmall)) ||
         (parent_ && parent_->evict_one());
}

void MemoryBudget::shrink_to_limit() const {
  while (used() > limit() && evict_one()) {
  }
}

size_t MemoryBudget::limit() const {
  return std::min<size_t>(limit_, parent_ ? parent_->limit() : kUnlimited);
}

size_t MemoryBudget::own_unused(Demand demand) const { return minus(ceiling(demand), used_); }

size_t MemoryBudget::own_available(Demand demand) const {
  Evictor* evictor = evictor_;
  const size_t most = ceiling(demand);
  const size_t evictable = evictor != nullptr ? evictor->evictable_bytes(location_, demand) : 0;
  return std::min(most, minus(most + evictable, used_));
}

template <class ParentHas>
size_t MemoryBudget::drawable(const ParentHas& parent_has) const {
  if (!parent_) return kUnlimited;
  if (!is_in_engine()) return parent_has(Demand::kSmall);
  const size_t as_large = parent_has(Demand::kLarge);
  const size_t until_large = minus(parent_->most_for_small_call(), drawn_);
  return as_large >= until_large ? as_large : std::min(until_large, parent_has(Demand::kSmall));
}

size_t MemoryBudget::unused() const {
  return std::min(own_unused(Demand::kSmall),
                  drawable([&](Demand demand) { return parent_->own_unused(demand); }));
}

size_t MemoryBudget::available() const {
  const size_t own = own_available(Demand::kSmall);
  // Adding up what the parent could evict takes a lock that all calls share.
  if (drawable([&](Demand demand) { return parent_->own_unused(demand); }) >= own) return own;
  return std::min(own, drawable([&](Demand demand) { return parent_->own_available(demand); }));
}

Error MemoryBudget::exceeded(size_t bytes, Demand demand) const {
  const bool on_host = location_ == Location::kHost;
  const char* own = on_host ? "pg_patterns.memory_limit" : "pg_patterns.gpu_memory_limit";
  const char* shared = on_host ? "pg_patterns.engine_memory" : "pg_patterns.engine_gpu_memory";
  const char* setting = owner_ == Owner::kEngine ? shared : own;
  const size_t needed = limit_ - own_available(demand) + std::min(bytes, kUnlimited);
  return {on_host ? ErrorCode::kOutOfMemory : ErrorCode::kOutOfGpuMemory,
          concat(setting, " (", size_text(limit_), ") is too small for this call"),
          concat("Raise ", setting, ", or ask for fewer rows or results."),
          concat("The call needs at least ", size_text(needed),
                 demand == Demand::kLarge
                     ? ", with what it has to leave to small calls and to the indexes in use."
                     : ".")};
}

BudgetScope::BudgetScope(const std::shared_ptr<MemoryBudget>& budget)
    : outer_(std::exchange(current_budget, &budget)) {}

BudgetScope::~BudgetScope() { current_budget = outer_; }

std::shared_ptr<MemoryBudget> BudgetScope::current() {
  return current_budget != nullptr ? *current_budget : nullptr;
}

}  // namespace pgp
