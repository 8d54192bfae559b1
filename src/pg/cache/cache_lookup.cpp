#include "pg/cache/cache_lookup.h"

#include <algorithm>
#include <array>
#include <functional>

#include "pg/base/backend.h"
#include "pg/base/settings.h"
#include "pg/cache/cache_policy.h"
#include "pg/scan/reader.h"

extern "C" {
#include "nodes/plannodes.h"
#include "optimizer/optimizer.h"
#include "utils/inval.h"
#include "utils/syscache.h"
}

namespace pgp::pg {
namespace {

uint64_t catalog_changes = 0;

// The last reads that were not kept.
struct UnkeptRead {
  size_t key_hash;
  uint64_t rows;
};
std::array<UnkeptRead, 32> unkept_reads{};

UnkeptRead* find_unkept(const std::string& key) {
  const auto found =
      std::ranges::find(unkept_reads, std::hash<std::string>()(key), &UnkeptRead::key_hash);
  return key.empty() || found == unkept_reads.end() ? nullptr : &*found;
}

CacheStore& store() {
  // Never destroyed: at exit, CUDA may have been unloaded first.
  static CacheStore* const instance = [] {
    auto* created = new CacheStore;
    backend().resources.host_memory->set_reserve(created);
    backend().resources.gpu_memory->set_reserve(created);
    return created;
  }();
  return *instance;
}

void on_catalog_change(Datum /*argument*/, int /*catalog*/, uint32 /*hash*/) {
  ++catalog_changes;
  store().clear();
}

void on_relation_change(Datum /*argument*/, Oid relation) {
  if (relation == InvalidOid) {
    on_catalog_change(0, 0, 0);
  } else {
    store().drop_relation(relation);
  }
}

void listen_for_changes() {
  static bool listening = false;
  if (listening) return;
  guarded([] {
    CacheRegisterRelcacheCallback(on_relation_change, 0);
    for (const int catalog : {PROCOID, ENUMOID, COLLOID, AMOPOPID, CASTSOURCETARGET}) {
      CacheRegisterSyscacheCallback(catalog, on_catalog_change, 0);
    }
  });
  listening = true;
}

// The executor keeps a function's fn_extra for as long as the statement runs.
SiteId site_of(FmgrInfo* function) {
  struct Site {
    SiteId id;
    MemoryContextCallback on_end;
  };
  static SiteId last_id = 0;
  if (function->fn_extra == nullptr) {
    guarded([&] {
      auto* site = static_cast<Site*>(MemoryContextAlloc(function->fn_mcxt, sizeof(Site)));
      const auto end = [](void* ended) { store().end_site(static_cast<Site*>(ended)->id); };
      *site = {++last_id, {end, site, nullptr}};
      MemoryContextRegisterResetCallback(function->fn_mcxt, &site->on_end);
      function->fn_extra = site;
    });
  }
  return static_cast<Site*>(function->fn_extra)->id;
}

}  // namespace

uint64_t catalog_version() {
  listen_for_changes();
  return catalog_changes;
}

CacheLookup::CacheLookup(Call& call, FmgrInfo* function, const TableExpr& table,
                         std::string_view layout, uint64_t parsed_at)
    : call_(call),
      table_(table),
      cache_bytes_(std::min(cache_size_setting(), memory_limit_setting())),
      parsed_at_(parsed_at) {
  if (cache_bytes_ == 0 || !is_stable(table)) return;
  key_ = cache_key(table, layout);
  site_ = site_of(function);
}

void CacheLookup::take_token() {
  if (std::exchange(tried_token_, true) || !depends_only_on_tables(table_)) return;
  call_.begin_phase(concat("checking ", table_.argument(), " for changes"));
  // A query that picks a few rows from a large, busy table is cheaper to run than to vouch for.
  const double most_pages =
      64 + 4 * table_.plan()->planTree->total_cost / std::max(seq_page_cost, 0.01);
  token_ = table_token(call_, relations_of(table_), most_pages);
}

std::optional<CachedRead> CacheLookup::find() {
  if (key_.empty()) return std::nullopt;
  if (auto found = store().find_for_site(key_, site_)) return found;
  if (!store().has_token(key_)) return std::nullopt;
  check_readable(table_);
  take_token();
  return token_ ? store().find_by_token(key_, *token_, site_) : std::nullopt;
}

std::optional<uint64_t> CacheLookup::unkept_rows() const {
  const UnkeptRead* read = find_unkept(key_);
  return read != nullptr ? std::optional(read->rows) : std::nullopt;
}

void CacheLookup::note_unkept(uint64_t rows) const {
  static size_t oldest = 0;
  UnkeptRead* read = find_unkept(key_);
  if (read == nullptr) read = &unkept_reads[oldest++ % unkept_reads.size()];
  *read = {std::hash<std::string>()(key_), rows};
}

void CacheLookup::keep(const CachedRead& read) {
  if (key_.empty()) return;
  if (!read.input || read.input->bytes() > cache_bytes_) return note_unkept(read.tally.rows());
  // The snapshot is the read's, so it does not matter that the token comes later.
  take_token();
  std::vector<Oid> relations = relations_of(table_);
  if (catalog_changes != parsed_at_) return;
  if (UnkeptRead* earlier = find_unkept(key_)) *earlier = {};
  store().insert({key_, read, std::move(relations), std::move(token_), {site_}});
}

void trim_cache() { store().trim(cache_size_setting()); }
void clear_cache() { store().clear(); }

}  // namespace pgp::pg
