#include "core/data/input.h"

#include <algorithm>

namespace pgp {

std::shared_ptr<Derived> Input::find_derived(std::string_view key) const {
  const std::lock_guard lock(mutex_);
  const auto found = std::find_if(derived_.begin(), derived_.end(),
                                  [&](const Kept& kept) { return kept.key == key; });
  if (found == derived_.end()) return nullptr;
  std::rotate(found, found + 1, derived_.end());
  return derived_.back().value;
}

void Input::keep(std::string_view key, std::shared_ptr<Derived> value) const {
  const std::lock_guard lock(mutex_);
  std::erase_if(derived_, [&](const Kept& kept) { return kept.key == key; });
  derived_.push_back({std::string(key), std::move(value)});
}

size_t Input::derived_bytes(Place place) const {
  const std::lock_guard lock(mutex_);
  size_t total = 0;
  for (const Kept& kept : derived_) total += kept.value->bytes(place);
  return total;
}

size_t Input::spare_derived_bytes(Place place) const {
  const std::lock_guard lock(mutex_);
  size_t total = 0;
  for (const Kept& kept : derived_) total += kept.is_spare() ? kept.value->bytes(place) : 0;
  return total;
}

bool Input::drop_one_derived(Place place) const {
  const std::lock_guard lock(mutex_);
  const auto found = std::find_if(derived_.begin(), derived_.end(), [&](const Kept& kept) {
    return kept.is_spare() && kept.value->bytes(place) > 0;
  });
  if (found == derived_.end()) return false;
  derived_.erase(found);
  return true;
}

}  // namespace pgp
