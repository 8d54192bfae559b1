// The rows of a query or a table's name, read through SPI under the caller's snapshot and rights.
#pragma once

#include "pg/query/prepared_query.h"
#include "pg/scan/row_source.h"

namespace pgp::pg {

using engine::ReadIdentity;
using engine::Scope;
using engine::SiteId;

// When QuerySource::identify() asks whether an identity is worth its cost.
enum class Ask { kIfCostly, kAlways };

class QuerySource final : public RowSource {
 public:
  // Throws 22023 unless the text is one query that only reads.
  explicit QuerySource(const QueryText& written);

  const std::vector<Column>& columns() const override { return columns_; }
  double estimated_rows() const override;
  bool is_volatile() const override { return query_->dependencies().is_volatile; }
  bool has_workers() const override;
  uint64_t run(Call& call, RowSink sink, std::string_view feed,
               Recording* recording) const override;

  // What the cache knows a read by; see docs/internals/cache.md. Empty if nothing may be kept or
  // used, as for a volatile query, under cache_size = 0, or for a role that may not read the
  // tables. `function` is the call's own, whose fn_extra this takes. `layout` names the Input's
  // class and every option that changes what the decoder makes.
  //
  // The version of a large table that is not vacuumed costs a good part of a read. Then, or always,
  // `is_worth_it` is asked first, with the key; if it says no, the result is empty.
  //
  // This method and the next two are defined in cache/read_identity.cpp.
  std::optional<ReadIdentity> identify(Call& call, FmgrInfo* function, std::string_view layout,
                                       Ask ask,
                                       FunctionRef<bool(const Digest& key)> is_worth_it) const;
  // Before a kept input is used: lets other extensions audit or refuse the read that it stands for.
  void audit_kept_read() const;
  // After a read, and before others can find its rows. False if a definition or a setting has
  // changed meanwhile, so that `identity` may not describe the rows.
  bool still_holds(const ReadIdentity& identity) const;
  // What the cache lists for the kept rows, and which tables' drop frees them.
  engine::Origin origin(Scope scope, uint64_t rows) const;

  std::string_view argument() const { return text_.argument; }
  PreparedQuery& prepared() const { return *query_; }
  PlannedStmt* plan() const { return query_->plan(); }
  // What the query's stable expressions come to, evaluated once. Empty if no key can use them.
  const std::optional<Digest>& stable_values() const;

 private:
  QueryText text_;
  QueryLease query_;
  std::vector<Column> columns_;
  mutable bool has_stable_values_ = false;
  mutable std::optional<Digest> stable_values_;
};

}  // namespace pgp::pg
