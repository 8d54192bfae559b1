// The two inputs of a knn function, read and brought into the same terms.
#pragma once

#include <memory>

#include "core/match/problem.h"
#include "pg/call/sql_call.h"
#include "pg/functions/match/columns.h"
#include "pg/functions/match/example_table.h"

namespace pgp::pg {

class KnnInputs : Immovable {
 public:
  // Checks the columns of both table expressions, and then reads them.
  KnnInputs(SqlCall& call, const TableExpr& table, const TableExpr& queries, Outcome outcome,
            const match::MetricOptions& options, const match::Goal& goal);

  const ExampleTable& table() const { return *table_; }
  match::Problem problem() const;

  // The queries in the order of their ids.
  Buffer<match::RowNumber> query_order() const;
  // As the call returns them, in the current memory context.
  Datum row_id(size_t row) const { return id_of(*table_, table_ids_, row); }
  Datum query_id(size_t query) const { return id_of(*queries_, query_ids_, query); }

 private:
  std::shared_ptr<const ExampleTable> load(const MatchColumns& columns, bool keeps_incomplete);
  void anticipate_search();
  void match_widths();
  void translate_codes();
  void translate_ids();
  Datum id_of(const ExampleTable& side, const Converter& convert, size_t row) const;
  const match::FeatureTable& searched() const {
    return *(widened_table_ ? widened_table_.get() : table_.get());
  }
  const match::FeatureTable& asking() const {
    return *(widened_queries_ ? widened_queries_.get() : queries_.get());
  }

  SqlCall& call_;
  match::MetricOptions options_;
  match::Goal goal_;
  IdType id_type_;
  MatchColumns table_columns_;
  MatchColumns query_columns_;
  Converter table_ids_;
  Converter query_ids_;
  std::shared_ptr<const ExampleTable> table_;
  std::shared_ptr<const ExampleTable> queries_;
  // Copies, for a side in which a column of arrays is all NULL and so has no width of its own.
  std::unique_ptr<match::FeatureTable> widened_table_;
  std::unique_ptr<match::FeatureTable> widened_queries_;
  Buffer<Code> translated_codes_;
  Buffer<int64_t> translated_ids_;
  std::unique_ptr<match::Space> space_;
};

}  // namespace pgp::pg
