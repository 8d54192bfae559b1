// The cache: the inputs that stay in memory between calls.
//
// The store knows nothing of tables. A backend asks for an input by two digests, and
// docs/internals/cache.md says why those are enough. A call pins the entries that it uses. An entry
// counts against the cache_size of its keeper, the session that read it, and outlives that session
// if others can use it. The store is also what the engine's memory budgets evict from.
#pragma once

#include <array>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "core/data/input.h"
#include "engine/protocol/blob.h"
#include "engine/run/identity.h"

namespace pgp::engine {

struct Resident {
  std::shared_ptr<const Input> input;
  // What a backend needs to turn the input's codes back into values.
  std::shared_ptr<Blob> metadata;

  size_t bytes() const { return input->bytes() + metadata->bytes().size(); }
};

// A row of pg_patterns_resident().
struct ResidentInfo {
  Origin origin;
  size_t host_bytes = 0;
  size_t gpu_bytes = 0;
  uint64_t hits = 0;
  int64_t last_used = 0;  // microseconds since 1970
};

// Any thread may use the store. Under memory pressure the least recently used entry goes first, but
// the copy of an index that was searched in the last minute goes last, and never for a large call.
class ResidentStore : public MemoryBudget::Evictor, Immovable {
 public:
  // The entry is not evicted while the pointer is held. Null if there is none.
  std::shared_ptr<const Resident> find(SessionId session, const ReadIdentity& identity);
  bool has(const ReadIdentity& identity);
  bool has_key(const Digest& key);

  // Adds an entry and returns it, as find() would. If an equal one is there already, that one
  // stays.
  std::shared_ptr<const Resident> keep(SessionId session, const ReadIdentity& identity,
                                       Resident resident, Origin origin);

  void forget(const Digest& key);
  // Updates the number of rows that is shown for an index's copy.
  void note_rows(const Digest& key, uint64_t rows);

  // How large the input with this key was, if that was noted a short while ago.
  std::optional<size_t> known_size(const Digest& key);
  void note_size(const Digest& key, size_t bytes);

  // Brings what the session has kept within `bytes`, in each location.
  void trim(SessionId session, size_t bytes);
  // Drops what the session has used and no other open one has.
  void release(SessionId session);
  void end_site(SessionId session, SiteId site);
  void end_session(SessionId session);
  // Drops the inputs that were read from a relation. Relation 0 stands for all of the database.
  void drop_relation(uint32_t database, uint32_t relation);

  // Drops the entries whose Origin::path is gone.
  void drop_orphans();

  std::vector<ResidentInfo> list();
  bool empty();

  bool evict_one(Location location, Demand demand) override;
  size_t evictable_bytes(Location location, Demand demand) override;
  size_t protected_bytes(Location location) override;

 private:
  struct Entry;
  using EntryPointer = std::shared_ptr<Entry>;
  // Entries to be freed after the mutex is unlocked, since freeing may take milliseconds.
  using Dropped = std::vector<EntryPointer>;

  // These need the mutex.
  std::shared_ptr<const Resident> use(SessionId session, const EntryPointer& entry);
  void remove(const EntryPointer& entry, Dropped& dropped);
  void disown(Entry& entry);
  void count_spare(Entry& entry, bool is_spare);
  size_t copies_in_use(bool with_pinned) const;
  EntryPointer excess_of(SessionId session, Location location, size_t bytes);

  void unpin(const EntryPointer& entry);
  void drop_derived(const EntryPointer& entry, Location location);
  void drop_if(FunctionRef<bool(Entry&)> should_go);

  std::mutex mutex_;
  std::map<Digest, EntryPointer> by_key_;
  std::list<EntryPointer> by_use_;  // most recently used last
  std::map<SessionId, std::vector<EntryPointer>> by_keeper_;
  std::vector<Entry*> pinned_;
  size_t index_copies_ = 0;
  std::array<size_t, 2> spare_bytes_{};  // of the entries that are not pinned, by location
  std::list<std::pair<Digest, size_t>> known_sizes_;
};

}  // namespace pgp::engine
