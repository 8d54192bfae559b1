#include "core/data/input.h"

#include <algorithm>
#include <chrono>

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

void DerivedStore::fill(List::iterator place, std::shared_ptr<Derived> value) {
  const std::lock_guard lock(mutex_);
  place->value = std::move(value);
  if (!place->value) kept_.erase(place);
  made_.notify_all();
}

std::shared_ptr<Derived> DerivedStore::find_or_make_any(
    Call& call, std::type_index type, std::string_view variant,
    FunctionRef<std::shared_ptr<Derived>()> make, FunctionRef<bool(const Derived&)> suits) {
  std::unique_lock lock(mutex_);
  auto place = place_of(type, variant);
  for (; place != kept_.end() && !place->value; place = place_of(type, variant)) {
    made_.wait_for(lock, std::chrono::milliseconds(10));
    lock.unlock();
    call.check();
    lock.lock();
  }
  if (place == kept_.end()) {
    place = kept_.insert(place, {type, std::string(variant), nullptr});
  } else if (suits(*place->value)) {
    return place->value;
  }
  std::shared_ptr<Derived> value = std::move(place->value);
  lock.unlock();
  // The old value is freed before the new one is made.
  value.reset();
  try {
    value = make();
  } catch (...) {
    fill(place, nullptr);
    throw;
  }
  fill(place, value);
  return value;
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
  // Freeing may wait for the GPU, so that comes after the unlock.
  List dropped;
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find_if(
      kept_, [&](const Kept& kept) { return kept.is_spare() && kept.value->bytes(place) > 0; });
  if (found == kept_.end()) return false;
  dropped.splice(dropped.end(), kept_, found);
  return true;
}

}  // namespace pgp
