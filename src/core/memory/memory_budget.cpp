#include "core/memory/memory_budget.h"

#include <algorithm>
#include <new>

#include "core/base/faults.h"

namespace pgp {
namespace {

thread_local const std::shared_ptr<MemoryBudget>* current_budget = nullptr;

}  // namespace

void MemoryBudget::charge(size_t bytes) {
  const Fault fault = owner_ == Owner::kEngine ? Fault::kEngineMemory : Fault::kHostMemory;
  if (!parent_ && place_ == Place::kHost && fault_strikes(fault)) throw std::bad_alloc();
  charge_alone(bytes);
  try {
    if (parent_) parent_->charge(bytes);
  } catch (...) {
    refund_alone(bytes);
    throw;
  }
}

void MemoryBudget::charge_alone(size_t bytes) {
  size_t before = used_;
  for (;;) {
    const size_t limit = limit_;
    if (bytes > limit || before > limit - bytes) {
      Reserve* reserve = reserve_;
      if (bytes > limit || reserve == nullptr || !reserve->give_up_one(place_)) {
        throw_exceeded(bytes);
      }
      before = used_;
    } else if (used_.compare_exchange_weak(before, before + bytes)) {
      break;
    }
  }
  size_t peak = peak_;
  while (before + bytes > peak && !peak_.compare_exchange_weak(peak, before + bytes)) {
  }
}

void MemoryBudget::refund(size_t bytes) noexcept {
  refund_alone(bytes);
  if (parent_) parent_->refund(bytes);
}

void MemoryBudget::require(size_t bytes) const {
  if (bytes <= unused()) return;
  if (bytes > own_available()) throw_exceeded(bytes);
  if (parent_) parent_->require(bytes);
}

bool MemoryBudget::give_up_one() const {
  Reserve* reserve = reserve_;
  return (reserve != nullptr && reserve->give_up_one(place_)) ||
         (parent_ && parent_->give_up_one());
}

void MemoryBudget::shrink_to_limit() const {
  while (used() > limit() && give_up_one()) {
  }
}

size_t MemoryBudget::limit() const {
  return std::min<size_t>(limit_, parent_ ? parent_->limit() : kUnlimited);
}

size_t MemoryBudget::unused() const {
  const size_t limit = limit_;
  return std::min(limit - std::min<size_t>(limit, used_), parent_ ? parent_->unused() : kUnlimited);
}

size_t MemoryBudget::own_available() const {
  Reserve* reserve = reserve_;
  const size_t limit = limit_;
  const size_t ceiling = limit + (reserve != nullptr ? reserve->spare_bytes(place_) : 0);
  return std::min(limit, ceiling - std::min<size_t>(ceiling, used_));
}

size_t MemoryBudget::available() const {
  const size_t own = own_available();
  // Adding up the parent's reserve takes a lock that all calls share.
  return parent_ && parent_->unused() < own ? std::min(own, parent_->available()) : own;
}

void MemoryBudget::throw_exceeded(size_t bytes) const {
  const bool on_host = place_ == Place::kHost;
  const ErrorCode code = on_host ? ErrorCode::kOutOfMemory : ErrorCode::kOutOfGpuMemory;
  const char* own = on_host ? "pg_patterns.memory_limit" : "pg_patterns.gpu_memory_limit";
  const char* shared = on_host ? "pg_patterns.engine_memory" : "pg_patterns.engine_gpu_memory";
  const char* setting = owner_ == Owner::kEngine ? shared : own;
  const size_t needed = limit_ - own_available() + std::min(bytes, kUnlimited);
  const std::string message =
      concat(setting, " (", size_text(limit_), ") is too small for this call");
  const std::string hint = concat("Raise ", setting, ", or ask for fewer rows or results.");
  const std::string detail = concat("The call needs at least ", size_text(needed), ".");
  if (owner_ == Owner::kEngine) throw SharedLimitExceeded(code, message, hint, detail);
  throw Error(code, message, hint, detail);
}

BudgetScope::BudgetScope(const std::shared_ptr<MemoryBudget>& budget)
    : outer_(std::exchange(current_budget, &budget)) {}

BudgetScope::~BudgetScope() { current_budget = outer_; }

std::shared_ptr<MemoryBudget> BudgetScope::current() {
  return current_budget != nullptr ? *current_budget : nullptr;
}

}  // namespace pgp
