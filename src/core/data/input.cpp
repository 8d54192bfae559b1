#include "core/data/input.h"

#include <algorithm>
#include <chrono>

namespace pgp {

DerivedStore::List::iterator DerivedStore::entry_of(std::type_index type,
                                                    std::string_view variant) {
  const auto found = std::ranges::find_if(
      kept_, [&](const Kept& kept) { return kept.type == type && kept.variant == variant; });
  if (found != kept_.end()) kept_.splice(kept_.end(), kept_, found);
  return found;
}

std::shared_ptr<Derived> DerivedStore::find_any(std::type_index type, std::string_view variant) {
  const std::lock_guard lock(mutex_);
  const auto found = entry_of(type, variant);
  return found != kept_.end() ? found->value : nullptr;
}

void DerivedStore::fill(List::iterator entry, std::shared_ptr<Derived> value) {
  const std::lock_guard lock(mutex_);
  entry->value = std::move(value);
  if (!entry->value) kept_.erase(entry);
  made_.notify_all();
}

std::shared_ptr<Derived> DerivedStore::find_or_make_any(
    Call& call, std::type_index type, std::string_view variant,
    FunctionRef<std::shared_ptr<Derived>()> make, FunctionRef<bool(const Derived&)> suits) {
  std::unique_lock lock(mutex_);
  auto entry = entry_of(type, variant);
  for (; entry != kept_.end() && !entry->value; entry = entry_of(type, variant)) {
    made_.wait_for(lock, std::chrono::milliseconds(10));
    lock.unlock();
    call.check();
    lock.lock();
  }
  if (entry == kept_.end()) {
    entry = kept_.insert(entry, {type, std::string(variant), nullptr});
  } else if (suits(*entry->value)) {
    return entry->value;
  }
  std::shared_ptr<Derived> value = std::move(entry->value);
  lock.unlock();
  // The old value is freed before the new one is made.
  value.reset();
  try {
    value = make();
  } catch (...) {
    fill(entry, nullptr);
    throw;
  }
  fill(entry, value);
  return value;
}

size_t DerivedStore::bytes(Location location) const {
  const std::lock_guard lock(mutex_);
  size_t total = 0;
  for (const Kept& kept : kept_) total += kept.value ? kept.value->bytes(location) : 0;
  return total;
}

size_t DerivedStore::evictable_bytes(Location location) const {
  const std::lock_guard lock(mutex_);
  size_t total = 0;
  for (const Kept& kept : kept_) total += kept.is_evictable() ? kept.value->bytes(location) : 0;
  return total;
}

bool DerivedStore::evict_one(Location location) {
  // Freeing may wait for the GPU, so that comes after the unlock.
  List dropped;
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find_if(kept_, [&](const Kept& kept) {
    return kept.is_evictable() && kept.value->bytes(location) > 0;
  });
  if (found == kept_.end()) return false;
  dropped.splice(dropped.end(), kept_, found);
  return true;
}

}  // namespace pgp
