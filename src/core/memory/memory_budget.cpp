#include "core/memory/memory_budget.h"

#include <algorithm>
#include <new>

#include "core/base/error.h"
#include "core/base/faults.h"

namespace pgp {

void MemoryBudget::charge(size_t bytes) {
  if (place_ == Place::kHost && fault_strikes(Fault::kHostMemory)) throw std::bad_alloc();
  size_t before = used_;
  for (;;) {
    if (bytes > limit_ || before > limit_ - bytes) {
      if (bytes > limit_ || !give_up_one()) throw_exceeded(bytes);
      before = used_;
    } else if (used_.compare_exchange_weak(before, before + bytes)) {
      break;
    }
  }
  size_t peak = peak_;
  while (before + bytes > peak && !peak_.compare_exchange_weak(peak, before + bytes)) {
  }
}

void MemoryBudget::require(size_t bytes) const {
  if (bytes > available()) throw_exceeded(bytes);
}

size_t MemoryBudget::available() const {
  const size_t ceiling = limit_ + (reserve_ != nullptr ? reserve_->spare_bytes(place_) : 0);
  return std::min<size_t>(limit_, ceiling - std::min<size_t>(ceiling, used_));
}

void MemoryBudget::throw_exceeded(size_t bytes) const {
  const bool on_host = place_ == Place::kHost;
  const char* setting = on_host ? "pg_patterns.memory_limit" : "pg_patterns.gpu_memory_limit";
  const size_t needed = limit_ - available() + std::min(bytes, SIZE_MAX / 2);
  throw Error(on_host ? ErrorCode::kOutOfMemory : ErrorCode::kOutOfGpuMemory,
              concat(setting, " (", size_text(limit_), ") is too small for this call"),
              concat("Raise ", setting, ", or ask for fewer rows or results."),
              concat("The call needs at least ", size_text(needed), "."));
}

MemoryBudget& host_memory() {
  static MemoryBudget budget(Place::kHost);
  return budget;
}

MemoryBudget& gpu_memory() {
  static MemoryBudget budget(Place::kGpu);
  return budget;
}

}  // namespace pgp
