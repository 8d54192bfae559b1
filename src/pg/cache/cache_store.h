// The decoded inputs that a backend keeps.
#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "core/data/input.h"
#include "pg/cache/table_token.h"
#include "pg/scan/row_sink.h"

namespace pgp::pg {

struct CachedRead {
  std::shared_ptr<const Input> input;
  RowTally tally;
};

// One execution of one place in a statement. All of its calls share a snapshot.
using SiteId = uint64_t;

// Drops the least recently used first. Any thread may make it give something up.
class CacheStore : public MemoryBudget::Reserve, Immovable {
 public:
  struct Entry {
    std::string key;
    CachedRead read;
    std::vector<Oid> relations;
    // Without a token the entry serves its sites only, and goes with the last of them.
    std::optional<TableToken> token;
    std::vector<SiteId> sites;
  };

  std::optional<CachedRead> find_for_site(const std::string& key, SiteId site);
  bool has_token(const std::string& key);
  // Drops the entry if its token differs, and otherwise trusts it for `site` from now on.
  std::optional<CachedRead> find_by_token(const std::string& key, const TableToken& token,
                                          SiteId site);
  void insert(Entry entry);

  void end_site(SiteId site);
  void drop_relation(Oid relation);
  void clear();
  // Keeps at most `bytes` in each place, and no more than the memory limit.
  void trim(size_t bytes);

  bool give_up_one(Place place) override;
  size_t spare_bytes(Place place) override;

 private:
  using Entries = std::list<Entry>;

  CachedRead use(Entries::iterator entry);
  Entries::iterator with_token(const std::string& key);
  size_t held_bytes(Place place);

  std::mutex mutex_;
  Entries entries_;  // most recently used last
};

}  // namespace pgp::pg
