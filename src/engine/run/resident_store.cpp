#include "engine/run/resident_store.h"

#include <sys/stat.h>

#include <algorithm>
#include <chrono>
#include <set>

namespace pgp::engine {
namespace {

// Tiny entries would otherwise pile up without end. The copies of indexes do not count, since each
// has its index.
constexpr size_t kMostEntries = 4096;
constexpr size_t kMostEntriesOfKeeper = 128;
constexpr size_t kMostKnownSizes = 256;

constexpr int64_t kCopyInUseFor = 60'000'000;  // microseconds
constexpr std::array kLocations{Location::kHost, Location::kGpu};

int64_t now_in_microseconds() {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  return std::chrono::duration_cast<std::chrono::microseconds>(now).count();
}

}  // namespace

struct ResidentStore::Entry {
  DerivedStore& derived() const { return resident.input->derived(); }
  size_t bytes(Location location) const {
    return derived().bytes(location) + (location == Location::kHost ? resident.bytes() : 0);
  }

  bool is_copy_in_use(int64_t now) const {
    return is_index_copy && last_used > now - kCopyInUseFor;
  }

  ReadIdentity identity;
  Resident resident;
  Origin origin;
  // The session whose cache_size the entry counts against; 0 once that has ended or left the entry
  // to others.
  SessionId keeper;
  bool is_index_copy = keeper == kNoSession;
  std::vector<SessionId> users{};  // the open sessions that have used it
  uint64_t hits = 0;
  int64_t last_used = 0;
  unsigned pins = 0;
  std::optional<std::list<EntryPointer>::iterator> lru_position{};  // empty once it is removed
  std::array<size_t, 2> counted_as_spare{};
};

void ResidentStore::count_spare(Entry& entry, bool is_spare) {
  for (const Location location : kLocations) {
    const auto index = static_cast<size_t>(location);
    const size_t bytes = is_spare ? entry.bytes(location) : 0;
    spare_bytes_[index] += bytes - std::exchange(entry.counted_as_spare[index], bytes);
  }
}

std::shared_ptr<const Resident> ResidentStore::use(SessionId session, const EntryPointer& entry) {
  struct Pin {
    ~Pin() {
      if (entry) store.unpin(entry);
    }
    ResidentStore& store;
    EntryPointer entry{};
  };
  // Whatever may throw comes first.
  const std::shared_ptr<Pin> pin(new Pin{*this});
  if (std::ranges::count(entry->users, session) == 0) entry->users.push_back(session);
  if (entry->pins == 0) pinned_.push_back(entry.get());
  ++entry->pins;
  pin->entry = entry;
  count_spare(*entry, false);
  if (entry->lru_position) by_use_.splice(by_use_.end(), by_use_, *entry->lru_position);
  entry->last_used = now_in_microseconds();
  return {pin, &entry->resident};
}

void ResidentStore::unpin(const EntryPointer& entry) {
  const std::lock_guard lock(mutex_);
  if (--entry->pins > 0) return;
  std::erase(pinned_, entry.get());
  count_spare(*entry, entry->lru_position.has_value());
}

std::shared_ptr<const Resident> ResidentStore::find(SessionId session,
                                                    const ReadIdentity& identity) {
  const std::lock_guard lock(mutex_);
  const auto found = by_key_.find(identity.key);
  if (found == by_key_.end() || found->second->identity.version != identity.version) return nullptr;
  ++found->second->hits;
  return use(session, found->second);
}

bool ResidentStore::has(const ReadIdentity& identity) {
  const std::lock_guard lock(mutex_);
  const auto found = by_key_.find(identity.key);
  return found != by_key_.end() && found->second->identity.version == identity.version;
}

bool ResidentStore::has_key(const Digest& key) {
  const std::lock_guard lock(mutex_);
  return by_key_.contains(key);
}

std::shared_ptr<const Resident> ResidentStore::keep(SessionId session, const ReadIdentity& identity,
                                                    Resident resident, Origin origin) {
  const auto entry =
      std::make_shared<Entry>(Entry{identity, std::move(resident), std::move(origin), session});
  Dropped dropped;
  const std::lock_guard lock(mutex_);
  if (const auto older = by_key_.find(identity.key); older != by_key_.end()) {
    if (older->second->identity.version == identity.version) return use(session, older->second);
    remove(older->second, dropped);
  }
  known_sizes_.remove_if([&](const auto& known) { return known.first == identity.key; });
  if (!entry->is_index_copy && by_key_.size() - index_copies_ == kMostEntries) {
    remove(*std::ranges::find(by_use_, false, &Entry::is_index_copy), dropped);
  }
  index_copies_ += entry->is_index_copy ? 1 : 0;
  by_key_.emplace(identity.key, entry);
  entry->lru_position = by_use_.insert(by_use_.end(), entry);
  by_keeper_[session].push_back(entry);
  return use(session, entry);
}

void ResidentStore::disown(Entry& entry) {
  const auto kept = by_keeper_.find(std::exchange(entry.keeper, 0));
  if (kept == by_keeper_.end()) return;
  std::erase_if(kept->second, [&](const EntryPointer& each) { return each.get() == &entry; });
  if (kept->second.empty()) by_keeper_.erase(kept);
}

void ResidentStore::remove(const EntryPointer& entry, Dropped& dropped) {
  // `entry` may lie in one of the containers.
  Entry& removed = *dropped.emplace_back(entry);
  count_spare(removed, false);
  disown(removed);
  by_key_.erase(removed.identity.key);
  index_copies_ -= removed.is_index_copy ? 1 : 0;
  if (removed.lru_position) by_use_.erase(*removed.lru_position);
  removed.lru_position.reset();
}

void ResidentStore::forget(const Digest& key) {
  Dropped dropped;
  const std::lock_guard lock(mutex_);
  if (const auto found = by_key_.find(key); found != by_key_.end()) remove(found->second, dropped);
}

void ResidentStore::note_rows(const Digest& key, uint64_t rows) {
  const std::lock_guard lock(mutex_);
  if (const auto found = by_key_.find(key); found != by_key_.end())
    found->second->origin.rows = rows;
}

std::optional<size_t> ResidentStore::known_size(const Digest& key) {
  const std::lock_guard lock(mutex_);
  for (const auto& [known, bytes] : known_sizes_) {
    if (known == key) return bytes;
  }
  return std::nullopt;
}

void ResidentStore::note_size(const Digest& key, size_t bytes) {
  const std::lock_guard lock(mutex_);
  known_sizes_.remove_if([&](const auto& known) { return known.first == key; });
  if (known_sizes_.size() == kMostKnownSizes) known_sizes_.pop_front();
  known_sizes_.emplace_back(key, bytes);
}

// If the session keeps too much: the least recently used of its entries that can free any bytes.
ResidentStore::EntryPointer ResidentStore::excess_of(SessionId session, Location location,
                                                     size_t bytes) {
  const auto kept = by_keeper_.find(session);
  if (kept == by_keeper_.end()) return nullptr;
  size_t total = 0;
  EntryPointer oldest;
  for (const EntryPointer& entry : kept->second) {
    total += entry->bytes(location);
    const bool can_give =
        location == Location::kHost || entry->derived().evictable_bytes(location) > 0;
    if (can_give && (!oldest || entry->last_used < oldest->last_used)) oldest = entry;
  }
  const bool are_too_many =
      location == Location::kHost && kept->second.size() > kMostEntriesOfKeeper;
  return total > bytes || are_too_many ? oldest : nullptr;
}

void ResidentStore::trim(SessionId session, size_t bytes) {
  for (const Location location : kLocations) {
    for (;;) {
      Dropped dropped;
      std::unique_lock lock(mutex_);
      const EntryPointer entry = excess_of(session, location, bytes);
      if (!entry) break;
      if (std::ranges::any_of(entry->users, [&](SessionId user) { return user != session; })) {
        disown(*entry);
      } else if (location == Location::kHost && entry->derived().evictable_bytes(location) == 0) {
        remove(entry, dropped);
      } else {
        lock.unlock();
        drop_derived(entry, location);
      }
    }
  }
}

void ResidentStore::drop_derived(const EntryPointer& entry, Location location) {
  entry->derived().evict_one(location);
  const std::lock_guard lock(mutex_);
  count_spare(*entry, entry->pins == 0 && entry->lru_position);
}

void ResidentStore::drop_if(FunctionRef<bool(Entry&)> should_go) {
  Dropped dropped;
  const std::lock_guard lock(mutex_);
  for (auto next = by_use_.begin(); next != by_use_.end();) {
    const EntryPointer& entry = *next++;
    if (should_go(*entry)) remove(entry, dropped);
  }
}

void ResidentStore::release(SessionId session) {
  drop_if([&](Entry& entry) {
    if (entry.keeper == session) disown(entry);
    return std::erase(entry.users, session) > 0 && entry.users.empty();
  });
}

void ResidentStore::end_site(SessionId session, SiteId site) {
  Dropped dropped;
  const std::lock_guard lock(mutex_);
  const auto kept = by_keeper_.find(session);
  if (kept == by_keeper_.end()) return;
  for (const EntryPointer& entry : std::vector(kept->second)) {
    const ReadIdentity& identity = entry->identity;
    if (identity.scope == Scope::kStatement && identity.site == site) remove(entry, dropped);
  }
}

void ResidentStore::end_session(SessionId session) {
  drop_if([&](Entry& entry) {
    std::erase(entry.users, session);
    if (entry.keeper != session) return false;
    disown(entry);
    return entry.identity.scope != Scope::kServer;
  });
}

void ResidentStore::drop_relation(uint32_t database, uint32_t relation) {
  drop_if([&](Entry& entry) {
    const Origin& origin = entry.origin;
    return origin.database == database &&
           (relation == 0 || std::ranges::count(origin.relations, relation) > 0);
  });
}

void ResidentStore::drop_orphans() {
  std::set<std::string> paths;
  drop_if([&](Entry& entry) {
    if (!entry.origin.path.empty()) paths.insert(entry.origin.path);
    return false;
  });
  // PostgreSQL empties a dropped index's file, and removes it at the next checkpoint.
  std::erase_if(paths, [](const std::string& path) {
    struct stat file {};
    return stat(path.c_str(), &file) == 0 ? !S_ISREG(file.st_mode) || file.st_size > 0
                                          : errno != ENOENT;
  });
  if (!paths.empty()) drop_if([&](Entry& entry) { return paths.contains(entry.origin.path); });
}

std::vector<ResidentInfo> ResidentStore::list() {
  drop_orphans();
  const std::lock_guard lock(mutex_);
  std::vector<ResidentInfo> listed;
  for (const EntryPointer& entry : by_use_) {
    listed.push_back({entry->origin, entry->bytes(Location::kHost), entry->bytes(Location::kGpu),
                      entry->hits, entry->last_used});
  }
  return listed;
}

bool ResidentStore::empty() {
  const std::lock_guard lock(mutex_);
  return by_key_.empty();
}

bool ResidentStore::evict_one(Location location, Demand demand) {
  Dropped dropped;
  std::unique_lock lock(mutex_);
  const int64_t now = now_in_microseconds();
  const EntryPointer* last_resort = nullptr;
  for (const EntryPointer& entry : by_use_) {
    // What is derived is cheaper to make again than the read.
    if (entry->derived().evictable_bytes(location) > 0) {
      dropped.push_back(entry);
      lock.unlock();
      drop_derived(dropped.back(), location);
      return true;
    }
    if (location != Location::kHost || entry->pins > 0) continue;
    if (!entry->is_copy_in_use(now)) {
      remove(entry, dropped);
      return true;
    }
    if (last_resort == nullptr && demand == Demand::kSmall) last_resort = &entry;
  }
  if (last_resort != nullptr) remove(*last_resort, dropped);
  return last_resort != nullptr;
}

size_t ResidentStore::copies_in_use(bool with_pinned) const {
  const int64_t now = now_in_microseconds();
  size_t total = 0;
  for (const EntryPointer& entry : by_use_) {
    if (entry->is_copy_in_use(now) && (with_pinned || entry->pins == 0)) {
      total += entry->resident.bytes();
    }
  }
  return total;
}

size_t ResidentStore::evictable_bytes(Location location, Demand demand) {
  const std::lock_guard lock(mutex_);
  size_t total = spare_bytes_[static_cast<size_t>(location)];
  for (const Entry* entry : pinned_) total += entry->derived().evictable_bytes(location);
  const bool spares_copies = location == Location::kHost && demand == Demand::kLarge;
  return total - (spares_copies ? std::min(total, copies_in_use(false)) : 0);
}

size_t ResidentStore::protected_bytes(Location location) {
  const std::lock_guard lock(mutex_);
  return location == Location::kHost ? copies_in_use(true) : 0;
}

}  // namespace pgp::engine
