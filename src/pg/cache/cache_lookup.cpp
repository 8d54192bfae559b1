#include "pg/cache/cache_lookup.h"

#include <algorithm>
#include <array>

#include "pg/base/backend.h"
#include "pg/base/settings.h"

namespace pgp::pg {
namespace {

// The last reads that were not kept.
struct UnkeptRead {
  Digest key;
  uint64_t rows;
};
std::array<UnkeptRead, 32> unkept_reads{};

UnkeptRead* find_unkept(const Digest& key) {
  const auto found = std::ranges::find(unkept_reads, key, &UnkeptRead::key);
  return found == unkept_reads.end() ? nullptr : &*found;
}

void note_unkept(const Digest& key, uint64_t rows) {
  static size_t oldest = 0;
  UnkeptRead* read = find_unkept(key);
  if (read == nullptr) read = &unkept_reads[oldest++ % unkept_reads.size()];
  *read = {key, rows};
}

CacheStore& store() {
  // Never destroyed: at exit, CUDA may have been unloaded first.
  static CacheStore* const instance = [] {
    auto* created = new CacheStore;
    backend().resources.host_memory->set_reserve(created);
    backend().resources.gpu_memory->set_reserve(created);
    set_site_end_hook([](SiteId site) noexcept { store().end_site(site); });
    return created;
  }();
  return *instance;
}

}  // namespace

CacheLookup::CacheLookup(Call& call, FmgrInfo* function, const TableExpr& table,
                         std::string_view layout)
    : call_(call),
      function_(function),
      table_(table),
      layout_(layout),
      cache_bytes_(std::min(cache_size_setting(), memory_limit_setting())) {
  identity_ = identify_read(call, function, table, layout, [&](const Digest& key) {
    key_ = key;
    return store().has_key(key);
  });
  if (identity_) key_ = identity_->key;
}

std::optional<CachedRead> CacheLookup::find() {
  if (!identity_) return std::nullopt;
  std::optional<CachedRead> found = store().find(*identity_);
  if (found) check_privileges(*identity_, table_);
  return found;
}

std::optional<uint64_t> CacheLookup::unkept_rows() const {
  const UnkeptRead* read = key_ ? find_unkept(*key_) : nullptr;
  return read != nullptr ? std::optional(read->rows) : std::nullopt;
}

void CacheLookup::keep(const CachedRead& read) {
  if (!key_) return;
  if (!read.input || read.input->bytes() > cache_bytes_) {
    return note_unkept(*key_, read.tally.rows());
  }
  if (UnkeptRead* earlier = find_unkept(*key_)) *earlier = {};
  if (!identity_) identity_ = identify_read(call_, function_, table_, layout_);
  if (identity_ && still_holds(*identity_, table_)) store().insert({*identity_, read});
}

void trim_cache() { store().trim(cache_size_setting()); }

void clear_cache() {
  store().clear();
  forget_kept_queries();
}

}  // namespace pgp::pg
