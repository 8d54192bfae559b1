// The rows of a query or a table's name, read through SPI under the caller's snapshot and rights.
#pragma once

#include "pg/query/prepared_query.h"
#include "pg/scan/row_source.h"

namespace pgp::pg {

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

  // These three are defined in cache/read_identity.cpp.
  std::optional<ReadIdentity> identify(Call& call, FmgrInfo* function, std::string_view layout,
                                       Ask ask,
                                       FunctionRef<bool(const Digest&)> is_worth_it) const override;
  void audit_kept_read() const override;
  bool still_holds(const ReadIdentity& identity) const override;
  engine::Origin origin(Scope scope, uint64_t rows) const override;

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
