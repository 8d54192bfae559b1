// One call's dealings with the cache, for one table expression.
#pragma once

#include <optional>
#include <string>

#include "pg/cache/cache_store.h"
#include "pg/query/table_expr.h"

namespace pgp::pg {

// Counts the catalog changes that empty the cache, so that a call can tell if one overlapped it.
uint64_t catalog_version();

class CacheLookup {
 public:
  // `parsed_at` is the catalog_version() from before the table expression was parsed.
  CacheLookup(Call& call, FmgrInfo* function, const TableExpr& table, std::string_view layout,
              uint64_t parsed_at);

  // An earlier read that a fresh one could not differ from, and that the caller may repeat.
  std::optional<CachedRead> find();
  // The largest input that keep() would take.
  size_t allowance() const { return key_.empty() ? 0 : cache_bytes_; }
  // How many rows the same had when it was read a short while ago, and not kept.
  std::optional<uint64_t> unkept_rows() const;
  // `read` may have no input.
  void keep(const CachedRead& read);

 private:
  void take_token();
  void note_unkept(uint64_t rows) const;

  Call& call_;
  const TableExpr& table_;
  size_t cache_bytes_;
  uint64_t parsed_at_;
  std::string key_;  // empty if nothing may be kept
  SiteId site_ = 0;
  bool tried_token_ = false;
  std::optional<TableToken> token_;
};

// Brings the cache within cache_size and the memory limits.
void trim_cache();
void clear_cache();

}  // namespace pgp::pg
