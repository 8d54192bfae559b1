#include "core/data/derived.h"

#include <algorithm>

namespace pgp {

DerivedStore::List::iterator DerivedStore::place_of(std::type_index type,
                                                    std::string_view variant) {
  const auto found = std::ranges::find_if(
      kept_, [&](const Kept& kept) { return kept.type == type && kept.variant == variant; });
  if (found != kept_.end()) kept_.splice(kept_.end(), kept_, found);
  return found;
}

std::shared_ptr<Derived> DerivedStore::find_any(std::type_index type, std::string_view variant) {
  const std::lock_guard lock(mutex_);
  const auto found = place_of(type, variant);
  return found != kept_.end() ? found->value : nullptr;
}

void DerivedStore::keep_any(std::type_index type, std::string_view variant,
                            std::shared_ptr<Derived> value) {
  List replaced;
  const std::lock_guard lock(mutex_);
  if (const auto found = place_of(type, variant); found != kept_.end()) {
    replaced.splice(replaced.end(), kept_, found);
  }
  made_.notify_all();
  if (value) kept_.push_back({type, std::string(variant), std::move(value)});
}

std::shared_ptr<Derived> DerivedStore::find_or_make_any(
    Call& call, std::type_index type, std::string_view variant,
    FunctionRef<std::shared_ptr<Derived>()> make) {
  std::unique_lock lock(mutex_);
  for (auto found = place_of(type, variant); found != kept_.end();
       found = place_of(type, variant)) {
    if (found->value) return found->value;
    made_.wait_for(lock, std::chrono::milliseconds(10));
    lock.unlock();
    call.check();
    lock.lock();
  }
  kept_.push_back({type, std::string(variant), nullptr});
  lock.unlock();
  try {
    std::shared_ptr<Derived> value = make();
    keep_any(type, variant, value);
    return value;
  } catch (...) {
    keep_any(type, variant, nullptr);
    throw;
  }
}

size_t DerivedStore::bytes(Place place) const {
  const std::lock_guard lock(mutex_);
  size_t total = 0;
  for (const Kept& kept : kept_) total += kept.value ? kept.value->bytes(place) : 0;
  return total;
}

size_t DerivedStore::spare_bytes(Place place) const {
  const std::lock_guard lock(mutex_);
  size_t total = 0;
  for (const Kept& kept : kept_) total += kept.is_spare() ? kept.value->bytes(place) : 0;
  return total;
}

bool DerivedStore::drop_one(Place place) {
  // Freeing may wait for the GPU, so it comes after the unlock.
  List dropped;
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find_if(
      kept_, [&](const Kept& kept) { return kept.is_spare() && kept.value->bytes(place) > 0; });
  if (found == kept_.end()) return false;
  dropped.splice(dropped.end(), kept_, found);
  return true;
}

}  // namespace pgp
