// One call's dealings with the cache, for one table expression.
#pragma once

#include <optional>
#include <string_view>

#include "pg/cache/cache_store.h"
#include "pg/query/table_expr.h"

namespace pgp::pg {

class CacheLookup {
 public:
  CacheLookup(Call& call, FmgrInfo* function, const TableExpr& table, std::string_view layout);

  // An earlier read that a fresh one could not differ from, and that the caller may repeat.
  std::optional<CachedRead> find();
  // The largest input that keep() would take.
  size_t allowance() const { return !key_ ? 0 : cache_bytes_; }
  // How many rows the same had when it was read a short while ago, and not kept.
  std::optional<uint64_t> unkept_rows() const;
  // `read` may have no input.
  void keep(const CachedRead& read);

 private:
  Call& call_;
  FmgrInfo* function_;
  const TableExpr& table_;
  std::string_view layout_;
  size_t cache_bytes_;
  std::optional<Digest> key_;             // empty if nothing may be kept
  std::optional<ReadIdentity> identity_;  // also empty while it is put off
};

// Brings the cache within cache_size and the memory limits.
void trim_cache();
void clear_cache();

}  // namespace pgp::pg
