// The decoded inputs that a backend keeps.
#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <optional>

#include "core/data/input.h"
#include "pg/cache/read_identity.h"
#include "pg/scan/row_sink.h"

namespace pgp::pg {

struct CachedRead {
  std::shared_ptr<const Input> input;
  RowTally tally;
};

// Drops the least recently used first. Any thread may make it give something up.
class CacheStore : public MemoryBudget::Reserve, Immovable {
 public:
  struct Entry {
    ReadIdentity identity;
    CachedRead read;
  };

  bool has_key(const Digest& key);
  // Drops an entry of another version.
  std::optional<CachedRead> find(const ReadIdentity& identity);
  void insert(Entry entry);

  void end_site(SiteId site);
  void clear();
  // Keeps at most `bytes` in each place, and no more than the memory limit.
  void trim(size_t bytes);

  bool give_up_one(Place place) override;
  size_t spare_bytes(Place place) override;

 private:
  using Entries = std::list<Entry>;

  Entries::iterator with_key(const Digest& key);
  size_t held_bytes(Place place);

  std::mutex mutex_;
  Entries entries_;  // most recently used last
};

}  // namespace pgp::pg
