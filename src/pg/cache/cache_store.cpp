#include "pg/cache/cache_store.h"

#include <algorithm>

#include "pg/base/backend.h"

namespace pgp::pg {
namespace {

// Lookups walk the list, and tiny entries would otherwise pile up without end.
constexpr size_t kMostEntries = 128;

bool is_spare(const CacheStore::Entry& entry) { return entry.read.input.use_count() == 1; }

size_t bytes_of(const CacheStore::Entry& entry, Place place) {
  const Input& input = *entry.read.input;
  if (place == Place::kGpu) return input.derived().bytes(place);
  return input.derived().bytes(place) + input.bytes();
}

}  // namespace

CacheStore::Entries::iterator CacheStore::with_key(const Digest& key) {
  return std::ranges::find(entries_, key, [](const Entry& entry) { return entry.identity.key; });
}

bool CacheStore::has_key(const Digest& key) {
  const std::lock_guard lock(mutex_);
  return with_key(key) != entries_.end();
}

std::optional<CachedRead> CacheStore::find(const ReadIdentity& identity) {
  const std::lock_guard lock(mutex_);
  const auto found = with_key(identity.key);
  if (found == entries_.end()) return std::nullopt;
  if (found->identity.version != identity.version) {
    entries_.erase(found);
    return std::nullopt;
  }
  entries_.splice(entries_.end(), entries_, found);
  return found->read;
}

void CacheStore::insert(Entry entry) {
  const std::lock_guard lock(mutex_);
  if (const auto older = with_key(entry.identity.key); older != entries_.end())
    entries_.erase(older);
  if (entries_.size() == kMostEntries) entries_.pop_front();
  entries_.push_back(std::move(entry));
}

void CacheStore::end_site(SiteId site) {
  const std::lock_guard lock(mutex_);
  entries_.remove_if([&](const Entry& entry) { return entry.identity.site == site; });
}

void CacheStore::clear() {
  const std::lock_guard lock(mutex_);
  entries_.clear();
}

size_t CacheStore::held_bytes(Place place) {
  const std::lock_guard lock(mutex_);
  size_t total = 0;
  for (const Entry& entry : entries_) {
    total += bytes_of(entry, place);
  }
  return total;
}

void CacheStore::trim(size_t bytes) {
  for (const Place place : {Place::kHost, Place::kGpu}) {
    const size_t limit = backend().resources.memory(place).limit();
    while (held_bytes(place) > std::min(bytes, limit) && give_up_one(place)) {
    }
  }
}

bool CacheStore::give_up_one(Place place) {
  const std::lock_guard lock(mutex_);
  for (auto entry = entries_.begin(); entry != entries_.end(); ++entry) {
    // What is derived is cheaper to make again than the read.
    if (entry->read.input->derived().drop_one(place)) return true;
    if (place == Place::kHost && is_spare(*entry)) {
      entries_.erase(entry);
      return true;
    }
  }
  return false;
}

size_t CacheStore::spare_bytes(Place place) {
  const std::lock_guard lock(mutex_);
  size_t total = 0;
  for (const Entry& entry : entries_) {
    total +=
        is_spare(entry) ? bytes_of(entry, place) : entry.read.input->derived().spare_bytes(place);
  }
  return total;
}

}  // namespace pgp::pg
