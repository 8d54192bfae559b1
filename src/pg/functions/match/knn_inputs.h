// The two inputs of a knn function, read and brought into the same terms.
#pragma once

#include "engine/jobs/match_jobs.h"
#include "pg/functions/match/feature_input.h"

namespace pgp::pg {

class KnnInputs : Immovable {
 public:
  // Checks the columns of both table expressions, and then reads them.
  KnnInputs(SqlCall& call, const TableExpr& table, const TableExpr& queries, Outcome outcome,
            const match::MetricOptions& options, const match::Goal& goal);

  const FeatureRows& table() const { return table_; }
  engine::KnnProblem problem() const;

  // From an id in a job's result to what the call returns, in the current memory context.
  Datum row_id(int64_t id) const { return id_of(table_, table_ids_, id); }
  Datum query_id(int64_t id) const { return id_of(queries_, query_ids_, id); }

 private:
  FeatureRows read(const MatchColumns& columns, const FeatureOptions& layout);
  // The same, through the cache.
  FeatureRows load(const MatchColumns& columns, const FeatureOptions& layout);
  FeatureRows checked(const MatchColumns& columns, FeatureRows rows);
  void match_widths(engine::KnnProblem& problem) const;
  Datum id_of(const FeatureRows& side, const Converter& convert, int64_t id) const;

  SqlCall& call_;
  match::MetricOptions options_;
  match::Goal goal_;
  IdType id_type_;
  MatchColumns table_columns_;
  MatchColumns query_columns_;
  Converter table_ids_;
  Converter query_ids_;
  FeatureRows table_;
  FeatureRows queries_;
};

}  // namespace pgp::pg
